"""Sums, products and a lift's added states, written for people."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from quadlift.model.space import LatentSpace

DIGITS = 5


def written_sum(weights: Iterable[float], terms: Iterable[str]) -> str:
    """Without the terms that have no weight, and without factors of one."""
    parts = []
    for weight, term in zip(weights, terms, strict=False):
        if weight:
            factor = f"{abs(weight):.{DIGITS}g}"
            parts += [
                "-" if weight < 0 else "+",
                term if term and factor == "1" else f"{factor} {term}".strip(),
            ]
    return " ".join(parts).removeprefix("+ ") or "0"


def written_product(factors: Iterable[int], symbols: list[str]) -> str:
    """`factors` count the symbols from 1, and 0 stands for no factor."""
    return " ".join(symbols[i - 1] + f"^{power}" * (power > 1) for i, power in Counter(factors).items() if i)


def added_states(model: LatentSpace) -> list[str]:
    """Each state that the lift adds, as an equation in the base states and the parameters."""
    if not (lift := model.lift):
        return []
    names = [*model.layout.input_names, *model.layout.parameter_names]
    symbols = [f"z{i + 1}" for i in range(lift.base_dim)] + [
        f"({written_sum([1 / scale, -mean / scale], [name, ''])})"
        for name, mean, scale in zip(
            names, model.dynamics.drive_mean, model.dynamics.drive_scale, strict=True
        )
    ]
    terms = [written_product(row, symbols) or "1" for row in lift.factors.tolist()]
    terms += [
        f"{wave}({written_sum(angle, ['', *symbols])})"
        for wave in ("cos", "sin")
        for angle in np.transpose(lift.angles)
    ]
    return [f"z{number} = {term}" for number, term in enumerate(terms, 1 + lift.base_dim)]
