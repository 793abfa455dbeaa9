"""Show what a fit logs."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from cyclopts import Parameter

from quadlift.cli.options import Flag

Verbose = Annotated[Flag, Parameter(help="Tell each step of the fit on standard error.")]


@contextmanager
def telling(verbose: bool) -> Iterator[None]:
    if not verbose:
        yield
        return

    log = logging.getLogger("quadlift")
    handler, level = logging.StreamHandler(), log.level
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
