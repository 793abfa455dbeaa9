"""Learn from a model's equations."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import quadlift as ql
from quadlift.cli.options import Json, ModelFile, Numbers, numbers
from quadlift.cli.outputs import Overwrite, check_output, print_json
from quadlift.cli.recognition import is_export, is_figure
from quadlift.errors import OptionError

if TYPE_CHECKING:
    import numpy as np

_MOST_VALUES = 10_000


def analyse(
    model: ModelFile,
    /,
    *,
    inputs: Numbers = None,
    parameters: Numbers = None,
    sweep: str | None = None,
    values: Numbers = None,
    diagram: Path | None = None,
    linearise: Path | None = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Find equilibria and limit cycles, and where their stability changes.

    Args:
        inputs: Constant inputs, with commas between; unless given, their mean in training.
        parameters: Likewise, the parameters.
        sweep: The name or number of a parameter or input to follow the equilibrium along.
        values: The values to sweep, as FIRST,LAST,COUNT; unless given, the trained range.
        diagram: Draw the sweep in this .png, .svg or .pdf file.
        linearise: Write (A, B, C, D) at the nearest equilibrium to this .mat or .npz file.
    """
    for out, is_result in ((diagram, is_figure), (linearise, is_export)):
        if out:
            check_output(out, [model], is_result, overwrite)
    fitted = ql.load(model)
    drive = {"inputs": numbers(inputs, "--inputs"), "parameters": numbers(parameters, "--parameters")}
    results: dict[str, Any] = {}
    if sweep or values or diagram:
        names = fitted.layout.parameter_names + fitted.layout.input_names
        swept = int(sweep) if sweep and sweep.isdecimal() and sweep not in names else sweep
        results["sweep"] = ql.sweep(fitted, swept, _even_values(values), **drive)
    if linearise:
        results["linearisation"] = ql.linearise(fitted, **drive)
    analysis = ql.analyse(fitted, **drive)

    if diagram:
        ql.plots.save(ql.plots.sweep(results["sweep"]), diagram)
    if linearise:
        results["linearisation"].save(linearise)
    if json:
        print_json(analysis.to_dict() | {name: result.to_dict() for name, result in results.items()})
    else:
        written = (f"Wrote {out}" for out in (diagram, linearise) if out)
        print(analysis, *results.values(), *written, sep="\n\n")


def _even_values(text: str | None) -> "np.ndarray | None":
    import numpy as np

    match numbers(text, "--values"):
        case None:
            return None
        case [first, last, count] if count.is_integer() and 2 <= count <= _MOST_VALUES:
            return np.linspace(first, last, int(count))
    raise OptionError(
        f"--values takes FIRST,LAST,COUNT, such as 0.1,0.2,41, with a count from 2 to "
        f"{_MOST_VALUES:,}; got {text!r}."
    )
