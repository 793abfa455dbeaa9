"""Take a model elsewhere."""

from pathlib import Path

import quadlift as ql
from quadlift.cli.options import ModelFile
from quadlift.cli.outputs import Overwrite, check_output
from quadlift.cli.recognition import is_export


def export(model: ModelFile, /, *, out: Path, overwrite: Overwrite = False) -> None:
    """Write a model in a form that needs neither quadlift nor JAX.

    Args:
        out: A .onnx file for the whole model, or .mat or .npz for its operators.
    """
    check_output(out, [model], is_export, overwrite)
    print(ql.export(ql.load(model), out))
