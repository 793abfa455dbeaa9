"""Turn a law of monomials and waves into an exactly quadratic one, by adding states.

By the chain rule, the rate of a term is its slope times the law. If both are sums of states, that is
quadratic. So all terms and their divisors become states, and then all go that the rest can do without.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np

from quadlift.dynamics.law import Law, Monomial, padded
from quadlift.dynamics.lift import Lift
from quadlift.dynamics.polynomial import to_weights

_MOST_STATES = 220  # before any are removed
_PULL = 1.0  # the rate at which a monomial's state returns to the product of its factors


def lifted_size(law: Law, inputs: int) -> float:
    """The size of the quadratic system, or infinity if there is none within reach."""
    monomials = _added_monomials(law, inputs)
    return np.inf if monomials is None else len(law.weights) + len(monomials) + 2 * len(_waves(law))


def quadratise(law: Law, inputs: int, drive: int, size: int = 0) -> tuple[Lift | None, np.ndarray]:
    """The lift, if one is needed, and the quadratic weights. Constant states fill it up to `size`."""
    n, added, waves = len(law.weights), _added_monomials(law, inputs), _waves(law)
    assert added is not None
    spare = max(size - n - len(added) - 2 * len(waves), 0)
    r = n + len(added) + spare + 2 * len(waves)
    # The place of each monomial in v = (1, z, drive).
    places: dict[Monomial, int] = {(): 0}
    places |= {(i,): i if i <= n else i + r - n for i in range(1, 1 + n + drive)}
    places |= {term: 1 + n + i for i, term in enumerate(added)}
    constants = 1 + n + len(added) + np.arange(spare)
    cosines = 1 + n + len(added) + spare + np.arange(len(waves))
    sines, columns = cosines + len(waves), len(law.factors) + 2 * waves
    pairs = {_product(a, b): (places[a], places[b]) for a, b in combinations_with_replacement(places, 2) if a}
    pairs = pairs | {term: (0, place) for term, place in places.items() if len(term) < 2}
    tensor: np.ndarray = np.zeros((1 + r, 1 + r + drive, 1 + r + drive))
    tensor[constants, 0, 0], tensor[constants, 0, constants] = _PULL, -_PULL

    def add_rate(place: int, slope: Monomial, variable: int) -> None:
        weights = law.weights[variable - 1]
        for term, weight in zip(law.monomials, weights, strict=False):
            if weight:
                product = _product(slope, term)
                tensor[place, *(pairs.get(product) or (0, places[product]))] += weight
        if len(waves):
            tensor[place, places[slope], cosines] += weights[columns]
            tensor[place, places[slope], sines] += weights[columns + 1]

    for term in [*((i,) for i in range(1, 1 + n)), *added]:
        for slope, variable in _slopes(term, n):
            add_rate(places[term], slope, variable)
        if len(term) > 1:
            tensor[places[term], *pairs[term]] += _PULL
            tensor[places[term], 0, places[term]] -= _PULL

    angles = np.zeros((1 + n + drive, len(waves)))
    if len(waves):
        angles[1 : 1 + n] = law.directions[waves // law.harmonics].T * (1 + waves % law.harmonics)
        linear = np.zeros((n, 1 + r + drive))  # the law, which is now linear in v
        for term, column in zip(law.monomials, law.weights.T, strict=False):
            if column.any():
                linear[:, places[term]] = column
        linear[:, cosines], linear[:, sines] = law.weights[:, columns], law.weights[:, columns + 1]
        turning = angles[1 : 1 + n].T @ linear
        tensor[cosines, sines], tensor[sines, cosines] = -turning, turning
    return Lift(n, padded([*added, *[()] * spare]), angles) if r > n else None, to_weights(tensor[1:])


def _waves(law: Law) -> np.ndarray:
    """The numbers of the pairs of cosine and sine that the law uses."""
    return np.flatnonzero(law.free[:, len(law.factors) :].any(axis=0).reshape(-1, 2).any(axis=1))


def _added_monomials(law: Law, inputs: int) -> list[Monomial] | None:
    n, monomials = len(law.weights), law.monomials
    equations = [[term for term, used in zip(monomials, row, strict=False) if used] for row in law.free]
    terms, has_waves = {term for equation in equations for term in equation}, len(_waves(law)) > 0
    if not has_waves and all(len(term) <= 2 for term in terms):
        return []

    def without_inputs(term: Monomial) -> Monomial:
        return tuple(i for i in term if not n < i <= n + inputs)

    # An input cannot be part of a state, as its rate is unknown: the rest of its term must be one.
    driven = [[term for term in equation if without_inputs(term) != term] for equation in equations]
    if has_waves and any(len(term) > 1 for equation in driven for term in equation):
        return None
    states: set[Monomial] = set()
    waiting = [*map(without_inputs, terms)]
    while waiting:
        if len(state := waiting.pop()) < 2 or state in states:
            continue
        states.add(state)
        if len(states) > _MOST_STATES or len(state) > law.factors.shape[1]:
            return None
        waiting += [state[:i] + state[i + 1 :] for i in range(len(state))]
        waiting += [without_inputs(_product(s, t)) for s, i in _slopes(state, n) for t in driven[i - 1]]
    ordered = sorted(states, key=lambda term: (len(term), term))
    return ordered if has_waves else _fewest(ordered, equations, int(law.factors.max()))


def _fewest(states: list[Monomial], equations: list[list[Monomial]], variables: int) -> list[Monomial] | None:
    """Drop states, highest first, while each rate and each state is still made of products of two others."""

    def code(term: Monomial) -> int:  # the exponents as digits, so that a product is a sum
        return sum(64**i for i in term)

    rates = [[*map(code, equation)] for equation in equations]
    needs = {
        code(state): {code(state)}
        | {code(s) + t for s, i in _slopes(state, len(rates)) for t in rates[i - 1]}
        for state in states
    }
    always = {term for rate in rates for term in rate}
    present = {0, *(64**i for i in range(1, 1 + variables)), *needs}
    ways: dict[int, int] = defaultdict(int)
    for a, b in combinations_with_replacement(present, 2):
        ways[a + b] += 1

    def is_met(wanted: set[int]) -> bool:
        return all(ways[term] > (term in needs and term in present) for term in wanted)

    def count(state: int, change: int) -> None:
        for other in present:
            ways[state + other] += change

    # All of the highest degree can usually go at once, which spares a dense law most of the search.
    highest = [code(state) for state in states if len(state) == len(states[-1])]
    for group in [highest, *([code(state)] for state in reversed(states))]:
        group = [state for state in group if state in present]
        for state in group:
            count(state, -1)
            present.remove(state)
        if group and not (
            is_met(always) and all(is_met(needs[other]) for other in needs if other in present)
        ):
            for state in group:
                present.add(state)
                count(state, 1)
    kept = [state for state in states if code(state) in present]
    return kept if is_met(always) and all(is_met(needs[code(state)]) for state in kept) else None


def _slopes(term: Monomial, n: int) -> Iterator[tuple[Monomial, int]]:
    """The product rule: for each factor that is a base state, the other factors and that one."""
    return ((term[:i] + term[i + 1 :], factor) for i, factor in enumerate(term) if factor <= n)


def _product(a: Monomial, b: Monomial) -> Monomial:
    return tuple(sorted(a + b))
