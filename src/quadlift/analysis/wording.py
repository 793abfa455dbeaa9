"""Numbers as they appear in printed results and in JSON."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from quadlift.data import Layout
from quadlift.names import listed

_MOST_SHOWN = 6


def vector(values: np.ndarray) -> str:
    rounded = np.where(abs(values) < 1e-10 * max(1, abs(values).max()), 0, values)
    return f"({listed([f'{value:.5g}' for value in rounded], _MOST_SHOWN)})"


def spectrum(values: np.ndarray) -> str:
    """Eigenvalues or multipliers, with each conjugate pair written once."""
    upper = values[values.imag >= 0]
    texts = [f"{v.real:.5g} ± {v.imag:.5g}i" if v.imag else f"{v.real:.5g}" for v in upper]
    return listed(texts, _MOST_SHOWN)


def duration(layout: Layout, value: float) -> str:
    return f"{value:.6g} {layout.clock.unit or ''}".rstrip()


def settings(names: Iterable[str], values: Iterable[float]) -> str:
    return ", ".join(f"{name} = {value:.6g}" for name, value in zip(names, values, strict=True))


def place(near: bool) -> str:
    return "near the training data" if near else "far from the training data, so it may be spurious"


def pairs(values: np.ndarray) -> list:
    """Complex numbers as [real, imaginary], as JSON has none."""
    return np.stack([values.real, values.imag], axis=-1).tolist()


def nested(state: Any) -> Any:
    """A snapshot as lists, with None at masked cells."""
    if isinstance(state, dict):
        return {name: nested(values) for name, values in state.items()}
    numbers = np.array(pairs(state) if np.iscomplexobj(state) else state, object)
    numbers[np.isnan(state)] = None
    return numbers.tolist()


def snapshot(layout: Layout, state: Any) -> list[str]:
    """A line for each field: its values if they are few, and otherwise their range."""
    lines = []
    for field in layout.fields:
        values = np.ravel(layout.by_field(state)[field.name])
        if len(values) > _MOST_SHOWN:
            sizes = abs(values) if field.is_complex else values
            text = f"{'of modulus ' * field.is_complex}from {np.nanmin(sizes):.6g} to {np.nanmax(sizes):.6g}"
        elif len(field.channel_names) == len(values):
            text = settings(field.channel_names, values)
        else:
            text = ", ".join(f"{value:.6g}" for value in values)
        lines.append(f"{field.name}: {text} {field.unit or ''}".rstrip())
    return lines
