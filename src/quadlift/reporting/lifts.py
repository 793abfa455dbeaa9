"""What the latent states of a constructed lift stand for, in words."""

from collections import Counter

import numpy as np

from quadlift.model import Model


def definitions(model: Model) -> list[str]:
    """An equation for each state that the lift adds, in the base states and the standardised parameters."""
    lift, layout = model.lift, model.layout
    if lift is None:
        return []
    drive = [f"[{name}]" for name in layout.input_names + layout.parameter_names]
    symbols = ["", *(f"z{i + 1}" for i in range(lift.base_dim)), *drive]
    monomials = [
        " ".join(symbols[i] + f"^{power}" * (power > 1) for i, power in sorted(Counter(row).items()) if i)
        for row in lift.factors.tolist()
    ]
    angles = [
        " + ".join(f"{column[i]:.5g} {symbols[i]}".rstrip() for i in np.flatnonzero(column)).replace(
            "+ -", "- "
        )
        for column in lift.angles.T
    ]
    waves = [f"{wave}({angle})" for wave in ("cos", "sin") for angle in angles]
    return [f"z{i} = {text}" for i, text in enumerate(monomials + waves, lift.base_dim + 1)]
