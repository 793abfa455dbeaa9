"""Run an exported file in ONNX Runtime and compare it with the model's own forecast."""

import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime

from quadlift.data import Dataset, Description
from quadlift.errors import BlowUpError, ExtrapolationWarning
from quadlift.exporting.functions import history_times
from quadlift.exporting.graph.ports import ports_of, real_arrays
from quadlift.model import Forecast, Model

_ROWS = 9
_SPAN = 12.0  # in the model's time unit: two oscillations, too few for chaos to part two sound solvers


def deviation_from_predict(model: Model, path: Path) -> float:
    """The largest difference over the start of a training run, in units of each variable's spread."""
    model = replace(model, totals=None)  # only forecasts are corrected to keep those
    layout, run, dynamics = model.layout, model.summary.paths[0], model.dynamics
    span = min(_SPAN * dynamics.time_unit, np.ptp(run.times))
    times = span * np.linspace(0, 1, _ROWS) ** 1.5  # uneven, as the inputs' spline must cope with that
    rows = np.searchsorted(run.times - run.times[0], times).clip(max=len(run.times) - 1)
    inputs, offsets = run.inputs[rows], history_times(model)
    past = np.linspace(len(run.times) - 1, 0, len(offsets)).astype(int) if model.needs_history else 0
    start = model.decode(run.latent[past], run.inputs[past], run.parameters)

    ports = ports_of(layout, model.needs_history)
    if model.needs_history:
        driven = run.inputs[past] if layout.input_names else None
        names = Description(input_names=layout.input_names, parameter_names=layout.parameter_names)
        history = Dataset(
            start, offsets, driven, run.parameters if run.parameters.size else None, description=names
        )
        latent = model.encode(history)[-1]
    else:
        latent = model.encode(start, inputs[0], run.parameters)
    expected = _free_run(model, latent, times, inputs, run.parameters)

    given = {port.start: values for port, values in zip(ports, real_arrays(layout, start), strict=True)}
    count = len(expected.times)
    given |= {"times": times, "inputs": inputs, "parameters": run.parameters}
    given["past_inputs"] = run.inputs[past][:-1]
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    feed = {entry.name: np.asarray(given[entry.name], float) for entry in session.get_inputs()}
    results = session.run([port.output for port in ports], feed)

    deviations = []
    for port, result, truth in zip(ports, results, real_arrays(layout, expected.states), strict=True):
        spread = np.maximum(model.scaling.scale[port.entries], abs(truth - model.scaling.mean[port.entries]))
        both_missing = np.isnan(result[:count]) & np.isnan(truth)
        deviations.append(np.where(both_missing, 0, abs(result[:count] - truth) / spread).max())
    return float(np.max(deviations))


def _free_run(model: Model, latent: np.ndarray, *schedule: np.ndarray) -> Forecast:
    """As `predict` runs it, up to any blow-up."""
    try:
        with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
            return model.integrate(latent, *schedule)
    except BlowUpError as failure:
        return failure.partial
