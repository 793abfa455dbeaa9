"""Choose the writer by the suffix, and refuse early what it could not write."""

from collections.abc import Callable
from math import prod
from pathlib import Path
from shutil import disk_usage
from typing import TYPE_CHECKING, Any

from quadlift.atomic import PathLike, check_writable, checked_suffix, replacing
from quadlift.data import Layout
from quadlift.errors import FileError
from quadlift.extras import require
from quadlift.writers import arrays, matlab, series, table
from quadlift.writers.results import Results, at_probes

if TYPE_CHECKING:
    from quadlift.model import Forecast

_SINGLE_FILES: dict[str, Callable[[Results, Path], None]] = {
    ".npz": arrays.write_npz,
    ".mat": matlab.write_matlab,
    ".h5": arrays.write_hdf5,
    ".hdf5": arrays.write_hdf5,
    ".nc": arrays.write_netcdf,
    ".csv": table.write_csv,
}
SUFFIXES = (*_SINGLE_FILES, ".pvd")


def write(forecast: "Forecast", path: PathLike, *, interval: float | None = None) -> None:
    """Stream a forecast to a .npz, .mat, .h5, .nc, .csv or .pvd file, which `read` takes back unaided.

    What was at `path` stays as it was unless all of the forecast is written. With an `interval`
    such as 0.9, its bounds go to two more files of the same form: name.low.csv and name.high.csv, say.
    """
    files = {Path(path): forecast.chunks()}
    if interval is not None:
        low, high = bound_paths(path)
        files[low] = ((rows, bound) for rows, bound, _ in forecast.interval_chunks(interval))
        files[high] = ((rows, bound) for rows, _, bound in forecast.interval_chunks(interval))
    results = {target: Results.of(forecast, chunks) for target, chunks in files.items()}
    for target, result in results.items():
        check(target, result.layout, len(files) * len(forecast.times))
    for target, result in results.items():
        _write(result, target)


def bound_paths(path: PathLike) -> list[Path]:
    return [Path(path).with_stem(f"{Path(path).stem}.{side}") for side in ("low", "high")]


def _write(results: Results, path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix == ".pvd":
        series.write_series(results, path)
        return
    with replacing(path) as scratch:
        try:
            _SINGLE_FILES[suffix](results, scratch)
        except RuntimeError as failure:
            if type(failure) is RuntimeError:  # as h5py and netCDF4 report a full disk; JAX raises a subclass
                raise OSError(str(failure)) from failure
            raise


def check(path: PathLike, layout: Layout, rows: int | None = None, probes: Any = None) -> None:
    """Refuse now a forecast of `rows` times, on the grid or at the positions `probes`, that `write` would."""
    suffix = checked_suffix(path, SUFFIXES)
    if probes is not None:
        layout = at_probes(layout, probes, {field.name: (len(probes),) for field in layout.fields})
    if suffix == ".csv":
        table.check_csv(layout)
    if suffix == ".pvd":
        require(path, "pyvista")
        series.check_series(layout, rows or 0)
    check_writable(path)
    needed = (rows or 0) * sum(prod(field.shape) * (16 if field.is_complex else 8) for field in layout.fields)
    if needed > (free := disk_usage(Path(path).resolve().parent).free):
        raise FileError(
            f"Cannot write {path}: the forecast takes {needed / 2**30:.3g} GiB, and {free / 2**30:.3g} "
            "GiB are free there. Ask for fewer times or for probes, or choose another disk."
        )
