"""The paper's two examples, from simulation to figure."""

import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import quadlift as ql
from quadlift.atomic import check_writable, replacing
from quadlift.cli.outputs import Overwrite, check_output
from quadlift.cli.story import Verbose, telling
from quadlift.errors import FileError

if TYPE_CHECKING:
    import numpy as np

_FOLDER = Path("demo")


def reactor(*, out: Path = _FOLDER, overwrite: Overwrite = False, verbose: Verbose = False) -> None:
    """Learn an oscillating tubular reactor with two latent states, and forecast as far again.

    Args:
        out: The folder for the data, the model and the figure; unless given, "demo".
    """
    import numpy as np

    names = "reactor.quadlift", "reactor.png", "reactor.npz", "reactor_later.npz"
    model_path, figure, *data_paths = _prepare(out, names)
    run = ql.problems.reactor(np.linspace(0, 120, 2401))[0]
    earlier, later = run[:1201], run[1201:]
    for path, part in zip(data_paths, (earlier, later), strict=True):
        check_output(path, [], partial(_holds, part.states), overwrite)
        with replacing(path) as scratch:
            np.savez(scratch, states=part.states, times=part.times)

    print("Fitting the reactor from t = 0 to 60, to forecast it until t = 120.", flush=True)
    train = ql.Dataset.of([earlier])
    comparison = _fit_and_compare(train, ql.Dataset.of([later]), 2, model_path, verbose)
    print(
        f"Past the training data, the forecast is {100 * comparison.evaluation.error:.3g}% off.", flush=True
    )
    baseline = ql.fit(train, 2, training="opinf")
    ql.plots.save(
        ql.plots.overview(comparison, baseline, baseline_name="POD with operator inference"), figure
    )
    print(f"\nWrote {', '.join(names)} in {out}")


def burgers(*, out: Path = _FOLDER, cells: int | None = None, verbose: Verbose = False) -> None:
    """Learn a shock that crosses a 2D grid with one latent state, and test between its snapshots.

    Args:
        out: The folder for the model, the figure and the animation; unless given, "demo".
        cells: The cells along each side; unless given, the paper's 512.
    """
    names = "burgers.quadlift", "burgers.png", "burgers.gif"
    model_path, figure, animation = _prepare(out, names)
    run = (ql.problems.burgers() if cells is None else ql.problems.burgers(cells))[0]
    print("Fitting every other snapshot of Burgers' equation, to forecast those between them.", flush=True)
    between = run[[0, *range(1, len(run), 2)]]
    comparison = _fit_and_compare(ql.Dataset.of([run[::2]]), ql.Dataset.of([between]), 1, model_path, verbose)
    error = comparison.evaluation.error
    print(f"From the first snapshot, the forecast of those in between is {100 * error:.3g}% off.", flush=True)
    ql.plots.save(ql.plots.states(comparison), figure)
    ql.plots.animate(comparison, animation)
    print(f"\nWrote {', '.join(names)} in {out}")


def _holds(states: "np.ndarray", path: Path) -> bool:
    """Whether the file is the simulation of an earlier demo."""
    import numpy as np

    try:
        found = ql.read(path)[0].states
    except ql.QuadliftError:
        return False
    return np.shape(found) == states.shape and np.allclose(found, states, rtol=1e-3)


def _prepare(folder: Path, names: tuple[str, ...]) -> list[Path]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as failure:
        raise FileError(f"Cannot make the folder {folder}: {failure.strerror}. Pass another --out.") from None
    for name in names:
        check_writable(folder / name)
    return [folder / name for name in names]


def _fit_and_compare(
    train: "ql.Dataset", test: "ql.Dataset", latent_dim: int, path: Path, verbose: bool
) -> "ql.plots.Comparison":
    start = time.perf_counter()
    with telling(verbose):
        model = ql.fit(train, latent_dim)
    print(f"Fitted in {time.perf_counter() - start:.0f} s.\n\n{model}\n", flush=True)
    model.save(path)
    return ql.plots.compare(model, test)
