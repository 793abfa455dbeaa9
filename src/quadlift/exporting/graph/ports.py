"""How the fields of a model appear among the inputs and outputs of its graph."""

import re
from typing import Any, NamedTuple

import numpy as np

from quadlift.data import Layout


class Port(NamedTuple):
    """`entries` is shaped as a snapshot, and holds each value's place in the flat vector; -1 if masked."""

    start: str
    output: str
    entries: np.ndarray


def ports_of(layout: Layout, history: bool) -> list[Port]:
    """One for each field. Tools turn these names into code, so only plain names are used in them."""
    names = [field.name for field in layout.fields]
    plain = all(re.fullmatch(r"\w{1,50}", name, re.ASCII) for name in names)
    suffixes = (
        [f"_{name if plain else number}" for number, name in enumerate(names)] if layout.named else [""]
    )
    places = real_arrays(layout, layout.unflatten(np.arange(layout.size, dtype=float)))
    start = "history" if history else "x0"
    return [
        Port(start + suffix, "states" + suffix, np.nan_to_num(entries, nan=-1).astype(np.int64))
        for suffix, entries in zip(suffixes, places, strict=True)
    ]


def real_arrays(layout: Layout, states: Any) -> list[np.ndarray]:
    """Each field's values. ONNX has no complex arithmetic, so a last axis holds real and imaginary parts."""
    arrays = [np.asarray(layout.by_field(states)[field.name]) for field in layout.fields]
    return [
        np.where(np.isnan(x)[..., None], np.nan, np.stack([x.real, x.imag], -1)) if field.is_complex else x
        for field, x in zip(layout.fields, arrays, strict=True)
    ]
