"""Find the states at which the system rests, by Newton's method from many starts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from quadlift.analysis import wording
from quadlift.analysis.flow import Flow, announce
from quadlift.model import Model

NEUTRAL = 1e-7  # a growth rate, in the model's time unit, that cannot be told from none
_STARTS = 40  # on the training paths, and again at each spread
_SPREADS = (0.3, 1.0, 3.0, 20.0, 1000.0)
_FARTHEST = 1e6
_SLIGHT_DAMPING = 0.01  # the largest damping ratio of a centre, however rough the model


@dataclass(frozen=True, eq=False, repr=False)
class Equilibrium:
    """`eigenvalues` are in the user's unit of time, the largest real part first."""

    latent: np.ndarray
    eigenvalues: np.ndarray
    flow: Flow

    @property
    def base(self) -> np.ndarray:
        """`latent` without the entries that a constructed lift adds."""
        return self.latent[: self.flow.dim]

    @property
    def kind(self) -> str:
        """Named after the leading eigenvalue, which decides how paths arrive or leave."""
        scaled = self.eigenvalues * self.flow.time_unit
        turns = abs(scaled[0].imag) > NEUTRAL
        if abs(scaled[0].real) <= self._neutral:
            return "centre" if turns else "degenerate point"
        if not turns and scaled[0].real > 0 and scaled[-1].real < -NEUTRAL:
            return "saddle"
        return f"{'stable' if self.stable else 'unstable'} {'focus' if turns else 'node'}"

    @property
    def stable(self) -> bool:
        return bool(self.eigenvalues[0].real * self.flow.time_unit < -self._neutral)

    @property
    def _neutral(self) -> float:
        """A fitted centre always spirals a little, one way or the other."""
        turning = abs(self.eigenvalues[0].imag) * self.flow.time_unit
        return max(NEUTRAL, min(self.flow.resolution, _SLIGHT_DAMPING * turning))

    @cached_property
    def near(self) -> bool:
        """Whether it lies on the manifold, in or close to the trained region. Others may be spurious."""
        return self.flow.is_near(self.base)

    @cached_property
    def state(self) -> Any:
        """The decoded snapshot, in the form and units of the training data."""
        return self.flow.model.decode(self.latent, self.flow.inputs, self.flow.parameters)

    def to_dict(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "stable": self.stable,
            "near": self.near,
            "latent": self.latent.tolist(),
            "eigenvalues": wording.pairs(self.eigenvalues),
            "state": wording.nested(self.state) if self.near else None,
        }

    def __repr__(self) -> str:
        return f"<{self.kind} at z = {wording.vector(self.base)}>"

    def __str__(self) -> str:
        states = wording.snapshot(self.flow.model.layout, self.state) if self.near else []
        title = f"{self.kind} at z = {wording.vector(self.base)}, {wording.place(self.near)}"
        return "\n  ".join([title, f"eigenvalues {wording.spectrum(self.eigenvalues)}", *states])


def equilibria(
    model: Model, inputs: ArrayLike | None = None, parameters: ArrayLike | None = None
) -> list[Equilibrium]:
    """The model's equilibria, nearest to the training data first.

    Inputs are held constant. They and the parameters default to their means in the training data.
    """
    flow = Flow.of(model, inputs, parameters)
    announce(flow.doubts())
    return find_equilibria(flow)


def find_equilibria(flow: Flow) -> list[Equilibrium]:
    visited, middle = flow.visited, flow.visited.mean(axis=0)
    directions = np.random.default_rng(0).normal(size=(_STARTS, len(middle))) / np.sqrt(len(middle))
    scattered = [middle + spread * flow.size * directions for spread in _SPREADS]
    on_paths = visited[np.linspace(0, len(visited) - 1, _STARTS).astype(int)]
    found: list[Equilibrium] = []
    continuum = False
    roots = roots_from(flow, np.vstack([middle, on_paths, *scattered]))
    if flow.manifold.is_thin and len(roots):
        # Where a learned lift is neutral across its manifold, each equilibrium is a line that crosses it.
        loose = np.linalg.svd(flow.expand(roots)[1], compute_uv=False)[:, -1] <= NEUTRAL
        if loose.any():
            settled = roots_from(flow, flow.manifold.nearest(roots[loose], flow.standard_drive))
            roots = np.vstack([roots[~loose], settled])
    is_same = np.isclose(roots[:, None], roots, 1e-5, 1e-5 * flow.size).all(axis=2)
    for root in sorted(roots[~np.tril(is_same, -1).any(axis=1)], key=flow.remoteness):
        values = eigenvalues_at(flow, root)
        # A zero eigenvalue marks a curve or surface of equilibria, for which its nearest point stands.
        singular = abs(values).min() <= NEUTRAL
        if not (singular and continuum):
            found.append(Equilibrium(flow.latent(root), values / flow.time_unit, flow))
        continuum |= singular
    return found


def eigenvalues_at(flow: Flow, state: np.ndarray) -> np.ndarray:
    """The system's, in the model's time unit, the largest real part first."""
    return np.sort_complex(np.linalg.eigvals(flow.restrict(state, flow.expand(state)[1])))[::-1]


def roots_from(flow: Flow, starts: np.ndarray) -> np.ndarray:
    """Where Newton's method ends, for those of the starts (count, dim) from which it converges."""
    points, moving = starts.copy(), np.arange(len(starts))
    for _ in range(60):
        rate, jacobian, _ = flow.expand(points[moving])
        step = -(np.linalg.pinv(jacobian, 1e-12) @ rate[..., None])[..., 0]  # finite where it is singular
        length, reach = abs(step).max(axis=1), flow.size + abs(points[moving]).max(axis=1)
        points[moving] += step * (reach / np.maximum(length, reach))[:, None]
        moving = moving[(length > 1e-13 * reach) & (reach < _FARTHEST * flow.size)]
        if not len(moving):
            break
    rate, jacobian, _ = flow.expand(points)
    reach = flow.size + abs(points).max(axis=1)
    # Each equation on its own scale, as a stiff system's fast ones would drown its slow ones.
    at_rest = (abs(rate) <= 1e-11 * reach[:, None] * abs(jacobian).max(axis=2) + 1e-14).all(axis=1)
    return points[at_rest & (reach < _FARTHEST * flow.size)]
