"""Choose what to export by the suffix, and let no unfinished file take its place."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from numpy.typing import ArrayLike

from quadlift import matrices
from quadlift.atomic import PathLike, check_writable, checked_suffix, replacing
from quadlift.errors import ExtrapolationWarning, FileError, OptionError
from quadlift.exporting import c_code, statements
from quadlift.exporting.blueprint import Blueprint
from quadlift.exporting.fmu import write_fmu
from quadlift.exporting.labels import Probes, check_signal_count, chosen_entries
from quadlift.exporting.operators import operator_entries
from quadlift.extras import require
from quadlift.model import Model
from quadlift.model.drive import checked_values
from quadlift.model.model import check_is_model

_AGREEMENT = 1e-4  # the coordinate decoder works in single precision; the others agree far better


@dataclass(frozen=True)
class Exported:
    """For ONNX, `deviation` is the largest difference from `predict`, over the spread of the data."""

    path: Path
    deviation: float | None = None
    note: str = ""  # what else was written or left out

    def __str__(self) -> str:
        return f"Wrote {self.path}. {self.note}".rstrip()


def export(
    model: Model, path: PathLike, parameters: ArrayLike | None = None, *, probes: Probes = None
) -> Exported:
    """Write the model as .c with its header, as .fmu or .onnx, or as matrices in .mat or .npz.

    Args:
        parameters: where the matrices' operators hold, by default the training mean; or an FMU's defaults.
        probes: the values of a snapshot to put out, by name or by index into the flat snapshot.
    """
    suffix = checked_suffix(path, _WRITERS)
    if parameters is not None and suffix in (".c", ".onnx"):
        raise OptionError(f"A {suffix} model takes its parameters each time it runs. Leave `parameters` out.")
    check_model(model)
    check_writable(path)
    return _WRITERS[suffix](model, Path(path), parameters, probes)


def check_model(model: Model) -> None:
    """Nothing can warn of a model's faults once it is exported."""
    check_is_model(model)
    if model.doubts:
        warnings.warn(" ".join(model.doubts), ExtrapolationWarning, stacklevel=3)


def is_generated(path: Path) -> bool:
    """Whether a file is C code from an earlier export."""
    with path.open("rb") as file:
        return file.read(len(c_code.SIGNATURE)) == c_code.SIGNATURE.encode()


def _c(model: Model, path: Path, _: None, probes: Probes) -> Exported:
    header = path.with_suffix(".h")
    check_writable(header)
    if header.exists() and header.stat().st_size and not is_generated(header):
        raise FileError(f"Cannot write {header}: it is no earlier export. Move it, or choose another name.")
    blueprint = Blueprint(model, chosen_entries(model.layout, probes), "C", c_code.MOST_NUMBERS)
    declarations, source = c_code.header_and_source(blueprint, c_code.identifier(path.stem))
    with replacing(path) as source_scratch, replacing(header) as header_scratch:
        source_scratch.write_text(source, "ascii")
        header_scratch.write_text(declarations, "ascii")
    return Exported(path, note=f"Its header is {header}. {blueprint.omissions}".rstrip())


def _fmu(model: Model, path: Path, parameters: ArrayLike | None, probes: Probes) -> Exported:
    blueprint = Blueprint(model, chosen_entries(model.layout, probes), "an FMU", c_code.MOST_NUMBERS)
    check_signal_count(blueprint.entries, "The FMU")
    given = model.summary.paths[0].parameters if parameters is None else parameters
    defaults = checked_values(given, "parameters", model.layout, None)
    with replacing(path) as scratch:
        return Exported(path, note=write_fmu(blueprint, defaults, scratch))


def _matrices(model: Model, path: Path, parameters: ArrayLike | None, probes: Probes) -> Exported:
    operators = operator_entries(model, parameters)
    blueprint = Blueprint(
        model, chosen_entries(model.layout, probes), "a file of matrices", statements.MOST_NUMBERS
    )
    entries, note = statements.autoencoder_entries(blueprint, path.suffix.lower() == ".mat")
    matrices.write_matrices(path, operators | entries)
    return Exported(path, note=note)


def _onnx(model: Model, path: Path, _: None, probes: Probes) -> Exported:
    if probes is not None:
        raise OptionError("An ONNX model puts out whole snapshots. Leave `probes` out.")
    require(path, "onnx", "onnxruntime")
    from quadlift.exporting.graph.building import build
    from quadlift.exporting.graph.checking import deviation_from_predict

    with replacing(path) as scratch:
        scratch.write_bytes(build(model).SerializeToString())
        deviation = deviation_from_predict(model, scratch)
        if not deviation <= _AGREEMENT:
            raise FileError(
                f"{path} was not written: in ONNX Runtime it differs from predict by {deviation:.2g} of "
                f"the data's spread, past the limit of {_AGREEMENT:g}. Export to .c, .mat or .npz."
            )
    return Exported(
        path, deviation, f"In ONNX Runtime it matches predict to {deviation:.1g} of the data's spread."
    )


_WRITERS: dict[str, Callable[..., Exported]] = {
    ".c": _c,
    ".fmu": _fmu,
    ".onnx": _onnx,
    **dict.fromkeys(matrices.SUFFIXES, _matrices),
}
