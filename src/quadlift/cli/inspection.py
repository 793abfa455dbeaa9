"""Look into a data file or a model file."""

import quadlift as ql
from quadlift.cli.options import UNAIDED, DataFiles, ModelFile, Reading, given


def info(*files: DataFiles, reading: Reading = UNAIDED) -> None:
    """Show what is in a data file, and how it would be read."""
    from quadlift.readers import describe

    print(describe(files, **given(reading)))


def show(model: ModelFile, /) -> None:
    """Print a model's equations and the summary of its fit."""
    print(ql.load(model))
