"""Take a model elsewhere."""

from pathlib import Path

import quadlift as ql
from quadlift.cli.options import ModelFile
from quadlift.cli.outputs import check_output


def export(model: ModelFile, /, *, out: Path) -> None:
    """Write a model in a form that needs neither quadlift nor JAX.

    Args:
        out: A .onnx file for the whole model, or .mat or .npz for its operators.
    """
    check_output(out, [model])
    print(ql.export(ql.load(model), out))
