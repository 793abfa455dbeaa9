"""Bounded dynamics: the nearest such law to each of the best free ones, trained as those were."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from quadlift.autoencoders.compressed import Network
from quadlift.dynamics.law import Law, all_products
from quadlift.dynamics.polynomial import in_coordinates, to_tensor, to_weights
from quadlift.families.family import Family, Start, Task
from quadlift.training.bounded import Bounded
from quadlift.training.candidate import Candidate

_ROWS, _LEADERS, _TRIES = 800, 2, 2
_UNSEEN_PRIOR = 1e-2  # on terms that the free law did without


def _propose(task: Task) -> Iterator[Start]:
    table = task.record.table(_ROWS)
    leaders = {leader.settings: leader for leader, *_ in task.leaders[::-1] if leader.base_dim == task.size}
    best = [leader for leader, *_ in task.leaders if leaders.get(leader.settings) is leader][:_LEADERS]
    for index, free in enumerate(_TRIES * best):
        random, r = np.random.default_rng([task.seed, index]), free.base_dim
        full = Law.zero(r, all_products(1 + r + task.record.drive_count))
        form = Bounded.near(full.with_weights_of(free.law).weights, free.encode(table), table.drive, random)
        priors = full._replace(weights=full.weights + _UNSEEN_PRIOR).with_weights_of(
            free.law._replace(weights=free.priors)
        )
        settings = f"{free.family}, {free.settings}, try {1 + index // len(best)}"
        yield (
            replace(
                free,
                family=BOUNDED.name,
                settings=settings,
                form=form,
                priors=priors.weights,
                error=max(free.error, 0.01),
            ),
        )


def in_energy_frame(candidate: Candidate) -> tuple[Candidate, np.ndarray | None]:
    """A bounded candidate in the coordinates where its trapping region is a ball, and the ball's centre."""
    if not isinstance(candidate.form, Bounded):
        return candidate, None
    frame, centre = candidate.form.energy_frame()
    inverse, z = np.linalg.inv(frame), slice(1, 1 + len(frame))
    weights = to_weights(in_coordinates(to_tensor(candidate.form.weights), inverse, np.zeros(len(frame))))
    hidden, output = (layer.copy() for layer in candidate.decoder)
    output[z] = inverse.T @ output[z]
    if hidden.size:
        hidden[z] = inverse.T @ hidden[z]
    encoder = candidate.encoder._replace(output=candidate.encoder.output @ frame.T)
    return replace(
        candidate, form=Law.quadratic(weights), encoder=encoder, decoder=Network(hidden, output)
    ), frame @ centre


BOUNDED = Family(
    "bounded",
    "quadratic dynamics that are bounded by construction",
    _propose,
    rounds=(12, 20),
    is_regressed=False,
)
