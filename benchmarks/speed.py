"""The speeds that matter most, on the reactor at size 2, each beside what it is compared with."""

import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import numpy as np

import quadlift as ql
from benchmarks import cases
from benchmarks.markdown import duration, rounded, table
from benchmarks.measuring import command, fresh, timed, warm_seconds


def measure(out, quick):
    with tempfile.TemporaryDirectory(dir=out) as name:
        folder = Path(name)
        fresh(write_run, folder, 201 if quick else 1201)
        fit = ["fit", folder / "run.npz", "--latent-dim", 2, "--out", folder / "model.quadlift"]
        first = command(fit, NUMBA_CACHE_DIR=str(folder / "kernels"))[0]
        command(fit)
        fits = min(command(fit)[0] for _ in range(2))
        predict = ["predict", folder / "model.quadlift", "--start", folder / "run.npz", "--until", 60]
        predicts = min(command([*predict, "--out", folder / f"{i}.npz"])[0] for i in range(5))
        bare = [sys.executable, "-c", "import numpy, scipy.linalg"]
        imports = min(timed(lambda: subprocess.run(bare, check=True))[0] for _ in range(5))
        forecast, simulation, step, has_jax = fresh(time_forecasts, folder)
    rows = [
        ["`quadlift fit`, a whole process", duration(fits), ""],
        ["The first one after installing", duration(first), f"{duration(first - fits)} more, to compile"],
        [
            "A forecast of 1,201 states",
            duration(forecast),
            f"{rounded(simulation / forecast)} times quicker than `problems.reactor`, "
            f"{'with' if has_jax else 'without'} JAX",
        ],
        ["`model.step`", f"{1e6 * step:.2g} µs", ""],
        [
            "`quadlift predict`, a whole process",
            duration(predicts),
            f"{rounded(predicts / imports)} times importing NumPy and `scipy.linalg`",
        ],
    ]
    return f"## Speed\n\n{table(['reactor, size 2', 'time', 'against'], rows)}"


def write_run(folder, rows):
    run = ql.problems.reactor(np.linspace(0, 60, rows))[0]
    np.savez(folder / "run.npz", states=run.states, times=run.times)


def time_forecasts(folder):
    model, case = ql.load(folder / "model.quadlift"), cases.reactor()
    start, times = case.test[0].states[0], case.test[0].times
    z = model.encode(start)
    forecast = min(timeit.repeat(lambda: model.predict(start, times).states, number=1, repeat=200))
    step = min(timeit.repeat(lambda: model.step(z, 0.05), number=1000, repeat=20)) / 1000
    return forecast, warm_seconds(case.simulate), step, "jax" in sys.modules
