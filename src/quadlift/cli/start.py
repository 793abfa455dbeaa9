"""Where a forecast begins: at a snapshot of the start file, or at the end of a history."""

import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from quadlift.cli.options import Reading, given
from quadlift.data import Clock, Dataset, Layout, Run
from quadlift.data.gaps import stretch_until
from quadlift.errors import DataError, OptionError
from quadlift.model import Inputs
from quadlift.readers import read_start
from quadlift.readers.opening import open_files
from quadlift.readers.options import resolve

_SAME_TIME = 1e-3  # of the file's shortest step


@dataclass(frozen=True, eq=False)
class Beginning:
    """One of `snapshot` and `history` is None. `run` is all of the start file's run, if it has times."""

    layout: Layout
    time: float
    parameters: np.ndarray | None
    run: Run | None
    snapshot: Any = None
    history: Dataset | None = None

    def inputs_until(self, last: float) -> Inputs | None:
        """The start file's own inputs."""
        names, label = self.layout.input_names, self.layout.clock.label
        run = self.run and stretch_until(self.run, self.time)  # nothing is known of the inputs in a gap
        if not names:
            return None
        remedy = "Pass --inputs with a file of times and inputs"
        if run is None or run.inputs is None:
            raise OptionError(
                f"The model has {len(names)} inputs ({', '.join(names)}), and the start file has 0. "
                f"{remedy}, or with the start file's variables."
            )
        if last > run.times[-1] + _slack(run):
            raise OptionError(
                f"The start file has inputs until {label(run.times[-1])}, and the forecast runs from "
                f"{label(self.time)} to {label(last)}. {remedy} that cover it, or change --from and --until."
            )
        return Inputs(np.append(run.times[:-1], max(run.times[-1], last)), run.inputs)


def read_beginning(
    path: str, reading: Reading, layout: Layout, number: int | None, when: str | None, as_history: bool
) -> Beginning:
    """The beginning in run `number` at the time `when`; by default its first, or a history's last."""
    start, clock = read_start(path, layout, **given(reading)), layout.clock
    if layout.parameter_names and start.parameters is None:
        raise OptionError(
            f"The model has {len(layout.parameter_names)} parameters ({', '.join(layout.parameter_names)}), "
            f"and {path} has 0. Pass their values with --parameters."
        )
    if start.history is None:
        if as_history or number or when == "last":
            raise OptionError(
                f"{path} has no times, so only its first snapshot can be used, and not a history, "
                "--run or --from last. Pass --times or --dt."
            )
        if when is None and clock.epoch:
            raise OptionError(f"{path} has no date. Give the date of its snapshot with --from.")
        time = 0.0 if when is None else parse_time(when, clock, "--from")
        return Beginning(layout, time, start.parameters, None, start.snapshot)

    run = _one_run(start.history, number, path)
    if when is None:
        when = "last" if as_history else repr(float(run.times[0]))
    time = run.times[-1] if when == "last" else parse_time(when, clock, "--from")
    row = int(abs(run.times - time).argmin())
    if abs(run.times[row] - time) <= _slack(run):
        time = run.times[row]
    elif not as_history or time < run.times[0]:
        raise OptionError(
            f"{path} has no snapshot at {clock.label(time)}. Pass --from with one of its times; "
            f"the nearest is {clock.label(run.times[row])}."
        )
    if as_history:  # later rows would make it no forecast
        past = run[: run.times.searchsorted(time, "right")]
        return Beginning(layout, time, run.parameters, run, history=Dataset.of([past]))
    return Beginning(layout, time, run.parameters, run, layout.unflatten(run.flat(slice(row, row + 1))[0]))


def constant_inputs(path: str, reading: Reading) -> list[float] | None:
    """The numbers of --inputs, unless they pick columns of the start file."""
    words = (reading.inputs or "").split(",")
    if not all(map(is_number, words)):
        return None
    values = [float(word) for word in words]
    try:
        columns = resolve(open_files(path, reading.sheet)[0], reading.inputs, "inputs")
    except OptionError:
        return values
    print(
        f"--inputs {reading.inputs} picks {', '.join(columns)} from {path}. "
        f"To hold constant inputs, write --inputs {','.join(map(str, values))}.",
        file=sys.stderr,
    )
    return None


def is_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def parse_time(text: str, clock: Clock, option: str) -> float:
    try:
        time = float(text)
    except ValueError:
        try:
            time = float(clock.numbers([text])[0])
        except DataError:
            time = math.nan
    if not math.isfinite(time):
        kind = f"a date such as {clock.label(0)}" if clock.epoch else "a number, as the model's times are"
        raise OptionError(f"{option} must be {kind}; got {text!r}.")
    return time


def _one_run(data: Dataset, number: int | None, path: str) -> Run:
    if number is None and len(data) > 1:
        print(f"Starting from run 0 of the {len(data)} in {path}; --run picks another.")
    if not 0 <= (number or 0) < len(data):
        raise OptionError(f"--run must be from 0 to {len(data) - 1}, the runs of {path}; got {number}.")
    return data[number or 0]


def _slack(run: Run) -> float:
    return _SAME_TIME * np.diff(run.times).min() if len(run) > 1 else 0.0
