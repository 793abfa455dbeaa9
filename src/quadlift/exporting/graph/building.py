"""A whole forecast as one ONNX model: encode, advance, decode."""

import json
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
from onnx import ModelProto, helper

from quadlift.autoencoders.coordinate import CoordinateDecoder, mean_output
from quadlift.dynamics.polynomial import to_tensor
from quadlift.exporting import functions
from quadlift.exporting.functions import history_times
from quadlift.exporting.graph import interpolation, stepping
from quadlift.exporting.graph.ports import Port, ports_of
from quadlift.exporting.graph.tracing import IR_VERSION, OPSET, Graph, Traced
from quadlift.model import Model

_TILE = 2048  # points that the coordinate decoder takes at a time


def build(model: Model) -> ModelProto:
    xp, layout, dynamics = Graph(), model.layout, model.dynamics
    ports, past = ports_of(layout, model.needs_history), len(history_times(model)) - 1
    m, p = len(layout.input_names), len(layout.parameter_names)
    leading = (past + 1,) if past else ()
    snapshots = [xp.input(port.start, (*leading, *port.entries.shape)) for port in ports]
    times = xp.input("times", ["time"])
    inputs = xp.input("inputs", ["time", m]) if m else np.zeros((4, 0))
    earlier = xp.input("past_inputs", [past, m]) if m and past else np.zeros((past, m))
    parameters = xp.input("parameters", [p]) if p else np.zeros(0)

    standardised = partial(functions.standardised, model, parameters=parameters)

    def drive_at(row: Any) -> Traced:
        return xp.asarray(standardised(inputs[row][None] if m else np.zeros((1, 0))))

    start = functions.encoded(
        model, _flatten(ports, snapshots, past + 1), xp.concat([standardised(earlier), drive_at(0)])
    )
    elapsed = (times - times[0]) / dynamics.time_unit
    if isinstance(inputs, Traced):
        # Runtimes do not check that two axes of one name agree; NaN times mark every row invalid.
        elapsed = xp.where(abs(xp.length(inputs) - xp.length(times)) < 1, elapsed, np.nan)
    if not m:
        drive = interpolation.constant(drive_at(0)[0])
    elif dynamics.hold:
        drive = interpolation.held(standardised(inputs))
    else:
        drive = interpolation.splined(elapsed, standardised(inputs))
    latent, valid = stepping.latent_path(dynamics.weights, _fastest_rate(model), start, elapsed, drive)

    def decode(row: Traced) -> tuple[list[Traced], list[Traced]]:
        flat = xp.where(valid[row], _decode(model, latent[row][None], drive_at(row)), np.nan)
        padded = xp.concat([flat, [np.nan]])
        return [], [padded[port.entries] for port in ports]

    states = xp.scan(decode, xp.length(times))
    outputs: dict[str, Any] = {
        port.output: (values, ["time", *port.entries.shape])
        for port, values in zip(ports, states, strict=True)
    }
    graph = xp.finish(outputs | {"latent": (latent, ["time", model.latent_dim]), "valid": (valid, ["time"])})
    proto = helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="quadlift",
        producer_version=version("quadlift"),
    )
    helper.set_model_props(proto, {"quadlift": json.dumps(_description(model, ports))})
    return proto


def _fastest_rate(model: Model) -> float:
    """A bound on the eigenvalues of the latent equation within the trained range."""
    limits = np.hstack([model.ranges.latent, model.dynamics.standardise(model.ranges.drive)])
    largest = abs(limits).max(axis=0)
    return float(2 * (abs(to_tensor(model.dynamics.weights)) @ np.append(1, largest)).sum(axis=1).max())


def _flatten(ports: list[Port], snapshots: list[Traced], rows: int) -> Traced:
    xp = snapshots[0].graph
    entries = np.concatenate([port.entries.ravel() for port in ports])
    values = xp.concat([xp.reshape(snapshot, (rows, -1)) for snapshot in snapshots], axis=1)
    return values[:, np.argsort(entries)[(entries < 0).sum() :]]


def _decode(model: Model, latent: Any, drive: Any) -> Any:
    """One flat state in the user's units."""
    decoder, xp = model.decoder, latent.graph
    if not isinstance(decoder, CoordinateDecoder):
        return model.scaling.undo(decoder.decode(latent, drive))[0]
    state = xp.astype(decoder.state_scaling.apply(xp.concat([latent, drive], axis=1)), np.float32)
    parts = []
    for domain, channels in decoder.domains:
        outputs = decoder.value_scaling.undo(_at_points(decoder, state, domain.points))
        places = domain.point * outputs.shape[-1] + channels.start + domain.channel
        parts.append(xp.reshape(outputs, (-1,))[places])
    return xp.concat(parts)


def _at_points(decoder: CoordinateDecoder, state: Traced, points: np.ndarray) -> Any:
    xp, count = state.graph, -(-len(points) // _TILE)
    tiles = xp.asarray(np.resize(points, (count, -(-len(points) // count), points.shape[1])), np.float32)
    (outputs,) = xp.scan(lambda tile: ([], [mean_output(decoder.networks, state, tiles[tile])]), count)
    return xp.astype(outputs, float)


def _description(model: Model, ports: list[Port]) -> dict[str, Any]:
    layout, (low, high) = model.layout, model.ranges.drive.tolist()
    drive = [
        {"name": name, "trained": limits}
        for name, *limits in zip(layout.input_names + layout.parameter_names, low, high, strict=True)
    ]
    return {
        "fields": [
            {
                "name": field.name,
                "unit": field.unit,
                "channels": field.channel_names,
                "complex": field.is_complex,
                "start": port.start,
                "output": port.output,
            }
            for field, port in zip(layout.fields, ports, strict=True)
        ],
        "inputs": drive[: len(layout.input_names)],
        "parameters": drive[len(layout.input_names) :],
        "hold": model.dynamics.hold,
        "history_times": history_times(model).tolist(),
        "time_unit": layout.clock.unit,
        "epoch": layout.clock.epoch,
        "trained_latent": model.ranges.latent.tolist(),
        "verdict": model.summary.verdict,
    }
