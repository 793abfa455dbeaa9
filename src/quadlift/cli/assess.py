"""Judge a model against data, in numbers or as a page."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import quadlift as ql
from quadlift.cli.options import UNAIDED, DataFiles, Json, ModelFile, Progress, Reading, given
from quadlift.cli.outputs import Overwrite, check_output, print_json
from quadlift.cli.recognition import is_page


def evaluate(
    model: ModelFile,
    /,
    *files: DataFiles,
    json: Json = False,
    progress: Progress = None,
    reading: Reading = UNAIDED,
) -> None:
    """Run a model freely along each run of the data, and give its error."""
    fitted = ql.load(model)
    evaluation = ql.evaluate(fitted, ql.read(files, like=fitted.layout, **given(reading)), progress=progress)
    if json:
        print_json(evaluation.to_dict())
    else:
        print(evaluation)


def report(
    model: ModelFile,
    /,
    *files: Annotated[
        str, Parameter(help="Data to compare with; without any, the page shows the model alone.")
    ],
    out: Path,
    overwrite: Overwrite = False,
    progress: Progress = None,
    reading: Reading = UNAIDED,
) -> None:
    """Write one self-contained page that shows whether to trust a model.

    Args:
        out: The page to write, such as report.html.
    """
    check_output(out, [model, *files], is_page, overwrite)
    fitted = ql.load(model)
    data = ql.read(files, like=fitted.layout, **given(reading)) if files else None
    ql.report(fitted, data, out, progress=progress)
    print(f"{fitted.summary.verdict}\nWrote {out}")
