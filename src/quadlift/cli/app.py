"""The list of verbs, and how failures and warnings reach the user."""

import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from cyclopts import App, CycloptsError, Parameter

from quadlift.cli import cache, demo
from quadlift.cli.analyse import analyse
from quadlift.cli.assess import evaluate, report
from quadlift.cli.calibrate import calibrate
from quadlift.cli.export import export
from quadlift.cli.fit import fit
from quadlift.cli.inspection import info, show
from quadlift.cli.predict import predict
from quadlift.cli.suggest import suggest
from quadlift.errors import QuadliftError

REFUSED, MISUSED, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141
_VERBS: list[Any] = [info, fit, show, predict, evaluate, report, analyse, calibrate, suggest, export]


def main() -> NoReturn:
    """The entry point: `run`, with the settings that belong to a whole process."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every console can show the equations' symbols
    gc.set_threshold(100_000)  # collecting while libraries load finds nothing, and takes a tenth of the time
    try:
        cache.keep_compiled_code()
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        os._exit(INTERRUPTED)  # an orderly exit would wait for, or crash, the threads still inside JAX
    except BrokenPipeError:
        os._exit(PIPE_CLOSED)
    gc.freeze()  # spares a last collection through every library, which takes a tenth of a forecast's time
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status."""
    try:
        verb, bound, _ = application().parse_args(arguments, print_error=False, exit_on_error=False)
    except CycloptsError as misuse:
        print(f"Error: {misuse}\nAdd --help to see the options.", file=sys.stderr)
        return MISUSED
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=sys.stderr)
        try:
            verb(*bound.args, **bound.kwargs)
        except QuadliftError as refusal:
            print(f"Error: {refusal}", file=sys.stderr)
            return REFUSED
        except MemoryError:
            print(
                "Error: There is too little memory. Use less data, or ask for fewer times.", file=sys.stderr
            )
            return REFUSED
    return 0


def application() -> App:
    app = App(
        name="quadlift",
        help="Tiny, readable quadratic models of simulations and experiments, learned from snapshots.",
        help_format="plaintext",
        default_parameter=Parameter(negative_iterable=(), show_default=False),
    )
    demos = App(name="demo", help="Try the method on one of the paper's examples.", sort_key=0)
    demos.command(demo.reactor, sort_key=0)
    demos.command(demo.burgers, sort_key=1)
    app.command(demos)
    for place, verb in enumerate(_VERBS, 1):
        app.command(verb, sort_key=place)
    return app
