"""From a model and a start to a forecast on disk."""

import math
import os
import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import quadlift as ql
from quadlift.cli.options import UNAIDED, Flag, ModelFile, Numbers, Reading
from quadlift.cli.outputs import Overwrite, check_output, is_among, may_hold_data
from quadlift.cli.recognition import is_forecast
from quadlift.errors import BlowUpError, OptionError

if TYPE_CHECKING:
    import numpy as np

    from quadlift.data import Clock
    from quadlift.model.drive import InputsLike

MOST_TIMES = 20_000_000


def predict(
    model: ModelFile,
    /,
    *,
    start: str,
    until: str,
    out: Path,
    step: float | None = None,
    from_: Annotated[str | None, Parameter(name="--from")] = None,
    run: int | None = None,
    history: Flag = False,
    hold: bool | None = None,
    at: Numbers = None,
    interval: float | None = None,
    overwrite: Overwrite = False,
    reading: Reading = UNAIDED,
) -> None:
    """Forecast from a start, and stream the result to a file.

    Inputs come from the start file, from --inputs FILE with their times, or from --inputs VALUES.
    Parameters come from the start file, or from --parameters VALUES.

    Args:
        start: A file whose first snapshot and time begin the forecast.
        until: The last time, as a date such as 2030-01-31 or a number on the model's clock; not a duration.
        out: The file to write: .npz, .mat, .h5, .nc, .csv or .pvd.
        step: The time between written snapshots; unless given, that of the training data.
        from_: Begin at this time or date of the start file, or at its "last".
        run: The run of the start file to begin from, counted from 0.
        history: For noisy data: estimate the state from the file up to --from, or its end, and go on.
        hold: Hold each input sample until the next; unless given, as in training.
        at: Write only these positions: "x,y;x,y", or a CSV file with one on each line.
        interval: Also write bounds that hold this share of the values, such as 0.9, to OUT.low and OUT.high.
    """
    from quadlift import writers
    from quadlift.cli.start import constant_inputs, read_beginning
    from quadlift.readers import read_inputs

    fitted = ql.load(model)
    layout, clock = fitted.layout, fitted.layout.clock
    inputs_file = reading.inputs if reading.inputs and os.path.exists(reading.inputs) else None
    sources = [str(model), start, *(name for name in (inputs_file, at) if name and os.path.exists(name))]
    bounds = [] if interval is None else writers.bound_paths(out)
    for path in (out, *bounds):
        check_output(path, sources, is_forecast, overwrite)

    inputs: InputsLike = None if inputs_file else constant_inputs(start, reading)
    reading = replace(reading, inputs=None) if inputs_file or inputs else reading
    begin = read_beginning(start, reading, layout, run, from_, history or fitted.needs_history)
    times = _times(
        begin.time, until, fitted.summary.step if step is None else step, clock, begin.history is not None
    )
    if inputs is None:
        inputs = (
            ql.Inputs(*read_inputs(inputs_file, layout)) if inputs_file else begin.inputs_until(times[-1])
        )
    probes = None if at is None else _positions(at)
    writers.check(out, layout, len(times), probes)

    try:
        if begin.history is None:
            forecast = fitted.predict(begin.snapshot, times, inputs, begin.parameters, at=probes, hold=hold)
        else:
            forecast = fitted.forecast(begin.history, times, inputs, at=probes, hold=hold)
    except BlowUpError as failure:
        raise BlowUpError(f"{failure}{_keep_part(failure.partial, times, out, sources)}") from None
    ql.write(forecast, out, interval=interval)
    print(f"Wrote {out}: {len(times):,} times from {clock.label(times[0])} to {clock.label(times[-1])}")
    if bounds:
        print(f"Wrote its bounds to {bounds[0]} and {bounds[1]}")


def _times(first: float, until: str, step: float, clock: "Clock", has_history: bool) -> "np.ndarray":
    """Even steps from `first`, of which the last is cut short if need be to end at `until`."""
    import numpy as np

    from quadlift.cli.start import is_number, parse_time

    last = parse_time(until, clock, "--until")
    if last <= first:
        raise OptionError(
            f"--until is {clock.label(last)}, and the forecast begins at {clock.label(first)}. "
            + f"A number counts {clock.unit} from {clock.label(0)}, so a date may be easier. "
            * (clock.epoch is not None and is_number(until))
            + "Give a later time, or begin earlier with --from."
            + " A forecast from a history begins at its end." * has_history
        )
    if not 0 < step < math.inf:
        raise OptionError(f"--step must be a positive number; got {step:g}.")
    steps = (last - first) / step
    if steps > MOST_TIMES:
        raise OptionError(
            f"Steps of {step:g} until {clock.label(last)} make {steps:.3g} times, and the limit is "
            f"{MOST_TIMES:,}. Pass a larger --step or an earlier --until."
        )
    if round(steps) and math.isclose(steps, round(steps), rel_tol=1e-6):  # the step carries rounding errors
        return np.linspace(first, last, round(steps) + 1)
    return np.append(first + step * np.arange(math.ceil(steps)), last)


def _positions(at: str) -> "np.ndarray":
    import numpy as np

    try:
        rows = at if os.path.exists(at) else at.split(";")
        with warnings.catch_warnings(action="error", category=UserWarning):  # there are none
            return np.loadtxt(rows, delimiter=",", ndmin=2, encoding="utf-8-sig")
    except (OSError, ValueError, UserWarning) as failure:
        raise OptionError(
            f'--at takes positions such as "0.1,0.2;0.3,0.4", or a CSV file of them; got {at!r}: {failure}'
        ) from None


def _keep_part(part: "ql.Forecast", times: "np.ndarray", out: Path, sources: list[str]) -> str:
    """Write what was computed before a blow-up, under a name that cannot pass for the whole; say where."""
    if not len(part.times) or part.times[0] != times[0]:  # it failed on the way from the history
        return ""
    for note in part.warnings:
        warnings.warn(note, ql.ExtrapolationWarning, stacklevel=1)
    path = out.with_stem(f"{out.stem}.partial")
    while is_among(path, sources) or may_hold_data(path, is_forecast):
        path = path.with_stem(f"{path.stem}.partial")
    ql.write(part, path)
    reached = part.model.layout.clock.label(part.times[-1])
    return f" The part until {reached} is in {path}; {out} was not written."
