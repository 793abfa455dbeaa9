"""What a model file of the current format holds. docs/model-format.md says how to change it.

The names of the records and of their fields are the format, and never change without a migration. Classes
and attributes may: name the new class here, or write `field="attribute"` in place of `"field"`.
"""

from quadlift.parts import Record, Schema


def _record(kind: str, *fields: str, **renamed: str) -> Record:
    return Record(kind, {name: name for name in fields} | renamed)


SCHEMA: Schema = {
    "model": _record(
        "Model",
        "layout",
        "scaling",
        "encoder",
        "decoder",
        "dynamics",
        "memory",
        "ranges",
        "summary",
        "noise_model",
        "bands",
        "totals",
    ),
    "layout": _record(
        "Layout",
        "fields",
        "named",
        "clock",
        "mesh",
        "input_names",
        "parameter_names",
        "axis_units",
        "column_units",
    ),
    "field": _record(
        "Field",
        "name",
        "shape",
        "is_complex",
        "mask",
        "unit",
        "dims",
        "axes",
        "channel_names",
        "coordinates",
        "grid_axes",
        "axis_labels",
    ),
    "clock": _record("Clock", "unit", "epoch", "calendar"),
    "mesh": _record("Mesh", "points", "cells", "cell_types", "dimensions", "association"),
    "scaling": _record("Scaling", "mean", "scale"),
    "compressed encoder": _record(
        "CompressedEncoder", "modes", "lags", "centre", "mixing", "network", "lift", "trust"
    ),
    "compressed decoder": _record("CompressedDecoder", "modes", "network"),
    "network": _record("Network", "hidden", "output"),
    "lift": _record("Lift", "base_dim", "factors", "angles"),
    "coordinate decoder": _record(
        "CoordinateDecoder", "fields", "scaling", "state_scaling", "value_scaling", "networks"
    ),
    "coordinate network": _record("CoordinateNetwork", "state", "position", "hidden", "output"),
    "convolutional encoder": _record("ConvolutionalEncoder", "picture", "layers"),
    "convolutional decoder": _record("ConvolutionalDecoder", "picture", "layers"),
    "picture": _record("Picture", "entry", "pixel", "gain", "offset"),
    "layers": _record("Layers", "convolutions", "dense"),
    "dynamics": _record("Dynamics", "weights", "time_unit", "drive_mean", "drive_scale", "hold"),
    "noise model": _record("NoiseModel", "spread", "process", "readings", "rest", "error"),
    "ranges": _record("Ranges", "latent", "drive", "misfit", "ties"),
    "summary": _record(
        "Summary",
        "error",
        "reconstruction_error",
        "noise",
        "baseline_error",
        "mean_error",
        "training_error",
        "measured",
        "step",
        "choices",
        "sizes",
        "long_runs",
        "escapes",
        "ball",
        "singular_values",
        "paths",
        "fingerprints",
        "persistence_error",
        "outliers",
        "by_horizon",
        "time_unit",
        "equations",
        "held_out_error",
    ),
    "horizon": _record("Horizon", "lead", "error", "persistence"),
    "bands": _record("Bands", "held_out", "replay", "noise", "shares", "committee"),
    "growth": _record("Growth", "leads", "errors", "power"),
    "committee": _record("Committee", "model", "refits", "opening", "rank", "gain"),
    "member": _record("Member", "law", "decoder"),
    "law": _record("Law", "weights", "free", "factors", "directions", "harmonics"),
    "trial": _record("Trial", "size", "kind", "error"),
    "latent path": _record("LatentPath", "times", "latent", "inputs", "parameters"),
    "trapping ball": _record("TrappingBall", "centre", "radius"),
}
