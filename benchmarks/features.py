"""Every feature, cold and warm, on the reactor at its usual size and at ten times each dimension."""

import tempfile
import warnings
from pathlib import Path

import numpy as np

import quadlift as ql
from benchmarks import cases
from benchmarks.markdown import duration, table
from benchmarks.measuring import command, fresh, timed, warm_seconds

USUAL = "1,201 rows × 198"
SCALES = {
    USUAL: (1201, 198, 1),
    "rows × 10": (12001, 198, 1),
    "state × 10": (1201, 1980, 1),
    "runs × 10": (1201, 198, 10),
}
# Each takes the folder, the model and the data, as far as it needs them.
CALLS = {
    "read": lambda folder, model, data: ql.read(folder / "run*.npz"),
    "fit": lambda folder, model, data: ql.fit(data, 2, checkpoint=False).save(folder / "model.quadlift"),
    "load": lambda folder, model, data: ql.load(folder / "model.quadlift"),
    "save": lambda folder, model, data: model.save(folder / "copy.quadlift"),
    "predict": lambda folder, model, data: model.predict(data[0].states[0], data[0].times).states,
    "1,000 latent paths": lambda folder, model, data: model.predict_many(
        data[0].states[:1000], data[0].times
    ),
    "forecast": lambda folder, model, data: model.forecast(data[:1], data[0].times + 60).states,
    "interval": lambda folder, model, data: model.predict(data[0].states[0], data[0].times).interval(),
    "write .csv": lambda folder, model, data: ql.write(
        model.predict(data[0].states[0], data[0].times), folder / "forecast.csv"
    ),
    "filter, every row": lambda folder, model, data: list(
        map(model.filter().update, data[0].times, data[0].states)
    ),
    "place_sensors": lambda folder, model, data: ql.place_sensors(model, 10),
    "calibrate": lambda folder, model, data: ql.calibrate(ql.load(folder / "sweep.quadlift"), data),
    "suggest": lambda folder, model, data: ql.suggest(ql.load(folder / "sweep.quadlift"), 3),
    "evaluate": lambda folder, model, data: ql.evaluate(model, data),
    "report": lambda folder, model, data: ql.report(model, data, folder / "report.html"),
    "analyse": lambda folder, model, data: str(ql.analyse(model)),
    "export .onnx": lambda folder, model, data: ql.export(model, folder / "model.onnx"),
    "export .c": lambda folder, model, data: ql.export(model, folder / "model.c"),
    "export .fmu": lambda folder, model, data: ql.export(model, folder / "model.fmu"),
}
COMMANDS = {
    "--help": "--help",
    "info": "info @run*.npz",
    "fit": "fit @run*.npz --latent-dim 2 --out @copy.quadlift",
    "show": "show @model.quadlift",
    "predict": "predict @model.quadlift --start @run0.npz --until 60 --out @forecast.npz",
    "predict --history": "predict @model.quadlift --start @run0.npz --history --until 120 --out @later.npz",
    "evaluate": "evaluate @model.quadlift @run*.npz",
    "report": "report @model.quadlift @run*.npz --out @report.html",
    "analyse": "analyse @model.quadlift",
    "calibrate": "calibrate @sweep.quadlift @run*.npz",
    "suggest": "suggest @sweep.quadlift",
    "export .onnx": "export @model.quadlift --out @model.onnx",
    "export .c": "export @model.quadlift --out @model.c",
    "export .fmu": "export @model.quadlift --out @model.fmu",
}


def measure(out, quick):
    scales = {"201 rows × 198": (201, 198, 1)} if quick else SCALES
    calls, commands = ({name: [name] for name in names} for names in (CALLS, COMMANDS))
    for scale, shape in scales.items():
        with tempfile.TemporaryDirectory(dir=out) as name:
            folder = Path(name)
            fresh(write_runs, folder, *shape)
            for name, row in calls.items():
                row.append(_cell(fresh(time_call, name, folder, name != "fit" or scale == USUAL)))
            for name, row in commands.items():
                row.append(duration(_time_command(name, folder)))
    return (
        "## Every feature\n\nEach cell is cold / warm. In Python, cold is the first call in a new process, "
        "with the imports that it sets off.\n\n"
        f"{table(['Python', *scales], calls.values())}\n\n"
        "A command is a whole process.\n\n"
        f"{table(['command', *scales], commands.values())}"
    )


def _cell(seconds):
    return " / ".join(map(duration, seconds))


def _time_command(name, folder):
    return command([folder / word[1:] if word[0] == "@" else word for word in COMMANDS[name].split()])[0]


def write_runs(folder, rows, cells, runs):
    """Later runs start from points along the first, so that all follow the same dynamics.

    Beside them lies the model of a sweep, for the features that need a parameter.
    """
    first = ql.problems.reactor(np.linspace(0, 60, rows))[0]
    for number in range(runs):
        run = ql.problems.reactor(first.times, start=first.states[37 * number])[0]
        np.savez(folder / f"run{number}.npz", states=cases.refined(run.states, cells), times=run.times)
    numbers = np.array([[0.163], [0.165], [0.166], [0.169]])
    sweep = ql.problems.reactor(np.linspace(0, 30, 301), numbers)
    states, times = zip(*((cases.refined(run.states, cells), run.times) for run in sweep), strict=True)
    sweep = ql.Dataset(list(states), list(times), parameters=list(numbers))
    ql.fit(sweep, 3, checkpoint=False).save(folder / "sweep.quadlift")


def time_call(name, folder, also_warm):
    warnings.simplefilter("ignore", ql.ExtrapolationWarning)
    model = None if name in ("read", "fit", "load") else ql.load(folder / "model.quadlift")
    data = None if name in ("read", "load") else ql.read(folder / "run*.npz")

    def call():
        return CALLS[name](folder, model, data)

    return [timed(call)[0], *([warm_seconds(call)] if also_warm else [])]
