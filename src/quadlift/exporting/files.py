"""Choose what to export by the suffix, and let no unchecked file take its place."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from numpy.typing import ArrayLike

from quadlift import matrices
from quadlift.atomic import PathLike, replacing
from quadlift.errors import FileError, OptionError
from quadlift.exporting.operators import operator_entries
from quadlift.model import Model

_SUFFIXES = (".onnx", *matrices.SUFFIXES)
_AGREEMENT = 1e-4  # the coordinate decoder works in single precision; the others agree far better


@dataclass(frozen=True)
class Exported:
    """For ONNX, `deviation` is the largest difference from `predict`, over the spread of the data."""

    path: Path
    deviation: float | None = None

    def __str__(self) -> str:
        if self.deviation is None:
            return f"Wrote the operators to {self.path}."
        match = f"it matches predict to {self.deviation:.1g} of the data's spread"
        return f"Wrote {self.path}. In ONNX Runtime {match}."


def export(model: Model, path: PathLike, parameters: ArrayLike | None = None) -> Exported:
    """Write the whole model as .onnx, or its operators as .mat or .npz.

    The operators are those at `parameters`, by default their training mean, with the terms for any others.
    """
    suffix = Path(path).suffix.lower()
    if suffix not in _SUFFIXES:
        raise OptionError(f"Cannot export to {path}: its suffix must be one of {' '.join(_SUFFIXES)}.")
    if suffix in matrices.SUFFIXES:
        matrices.write_matrices(path, operator_entries(model, parameters))
        return Exported(Path(path))
    if parameters is not None:
        raise OptionError("An ONNX model takes its parameters each time it runs. Leave `parameters` out.")
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise FileError(f"{path} needs the ONNX libraries. Install them with: pip install onnx onnxruntime")
    from quadlift.exporting.building import build
    from quadlift.exporting.checking import deviation_from_predict

    with replacing(path) as scratch:
        scratch.write_bytes(build(model).SerializeToString())
        deviation = deviation_from_predict(model, scratch)
        if not deviation <= _AGREEMENT:
            raise FileError(
                f"{path} was not written: in ONNX Runtime it differs from predict by {deviation:.2g} of "
                f"the data's spread, past the limit of {_AGREEMENT:g}. Export the operators as .mat or .npz."
            )
    return Exported(Path(path), deviation)
