"""Take a model elsewhere."""

import re
from pathlib import Path

import quadlift as ql
from quadlift.cli.options import ModelFile, Numbers, numbers
from quadlift.cli.outputs import Overwrite, check_output
from quadlift.cli.recognition import is_export


def export(
    model: ModelFile,
    /,
    *,
    out: Path,
    probes: str | None = None,
    parameters: Numbers = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a model in a form that needs no quadlift.

    Args:
        out: The file to write: .c (with its header), .fmu, .onnx, or .mat or .npz for matrices.
        probes: Put out only these values, by name or by index into the flat snapshot, with commas between.
        parameters: An FMU's default parameters, or those at which the matrices' operators hold.
    """
    check_output(out, [model], is_export, overwrite)
    words = probes and [word.strip() for word in re.split(r",(?![^\[]*\])", probes)]  # u[3,4] is one name
    chosen = None if words is None else [int(word) if word.isdecimal() else word for word in words]
    print(ql.export(ql.load(model), out, numbers(parameters, "--parameters"), probes=chosen))
