"""A file past memory, against the same run at its own size."""

import tempfile
from pathlib import Path

import numpy as np

import quadlift as ql
from benchmarks import cases
from benchmarks.markdown import duration, memory, percent, rounded, table
from benchmarks.measuring import command, fresh, timed

ROWS, SMALL, LARGE, BLOCK = 1500, 198, 1_000_000, 20


def measure(out, quick):
    rows, seconds = [], []
    with tempfile.TemporaryDirectory(dir=out) as folder:
        for cells in (SMALL, 2000 if quick else LARGE):
            data, model = Path(folder, f"{cells}.h5"), Path(folder, f"{cells}.quadlift")
            fresh(write, data, cells)
            read_seconds = fresh(time_plain_read, data)
            fit_seconds, peak = command(["fit", data, "--latent-dim", 2, "--out", model])
            seconds.append(fit_seconds)
            size, error = f"{rounded(data.stat().st_size / 1e9)} GB", percent(fresh(error_of, model, cells))
            rows.append(
                [
                    f"{ROWS:,} × {cells:,}",
                    size,
                    duration(read_seconds),
                    duration(fit_seconds),
                    memory(peak),
                    error,
                ]
            )
    header = [
        "reactor, float32 HDF5",
        "file",
        "plain read",
        "`quadlift fit`",
        "peak memory",
        "held-out error",
    ]
    reads = rounded((seconds[1] - seconds[0]) / read_seconds)
    return (
        f"## Data past memory\n\n{table(header, rows)}\n\nThe large fit takes as long as the small one plus "
        f"{reads} plain reads of the file, which was just written and may be in the page cache."
    )


def write(path, cells):
    import h5py

    run = cases.reactor(ROWS).train[0]
    with h5py.File(path, "w") as file:
        file["times"] = run.times
        states = file.create_dataset("states", (ROWS, cells), np.float32)
        for first in range(0, ROWS, BLOCK):
            states[first : first + BLOCK] = cases.refined(run.states[first : first + BLOCK], cells)


def time_plain_read(path):
    import h5py

    with h5py.File(path) as file:
        return timed(lambda: [file["states"][row : row + BLOCK].shape for row in range(0, ROWS, BLOCK)])[0]


def error_of(path, cells):
    model, truth = ql.load(path), cases.reactor().test[0][::30]
    test = ql.Dataset(cases.refined(truth.states, cells), truth.times)
    return cases.Case(test, test).error(lambda x0, times: model.predict(x0, times).states)
