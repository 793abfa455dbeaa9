import numpy as np
import pytest
from simulated import robertson, solved

from quadlift.dynamics.law import Law, monomials_of
from quadlift.dynamics.stepping import _TABLEAUS, Steps, roll, sensitivities


def steps_at(times, drive=0):
    return Steps(times == times[0], np.diff(times, prepend=times[0]), np.zeros((len(times), 4, drive)))


def law_of(terms):
    """From each monomial's weight in every equation."""
    weights = np.array(list(terms.values()), float).T
    return Law.zero(len(weights), terms)._replace(weights=weights, free=weights != 0)


@pytest.mark.parametrize(("implicit", "row", "order"), [(0, 6, 5), (0, 7, 4), (1, 6, 4), (1, 7, 3)])
def test_each_tableau_has_its_published_order(implicit, row, order):
    stages, weights = _TABLEAUS[implicit, :6], _TABLEAUS[implicit, row]

    def miss(step):
        rates = np.zeros(6)
        for _ in range(60):
            rates = np.cos(0.3 + step * stages @ rates) ** 2
        return abs(0.3 + step * weights @ rates - np.arctan(np.tan(0.3) + step))

    assert np.log2(miss(0.02) / miss(0.01)) == pytest.approx(order + 1, abs=0.3)


@pytest.mark.parametrize("tolerance", [1e-4, 1e-7, 1e-10])
def test_a_driven_path_meets_its_tolerance(tolerance):
    law, times = law_of({(1,): [-0.5], (2,): [1], (1, 1, 1): [-0.3], (1, 2): [0.2]}), np.array([0.0, 2.0])
    steps = steps_at(times, 1)
    steps.drive[1, :, 0] = 1, 0, -4, 8
    exact = solved(lambda t, z: -0.5 * z - 0.3 * z**3 + (1 - t**2 + t**3) * (1 + 0.2 * z), [1.0], times)
    np.testing.assert_allclose(roll(law, steps, np.ones((1, 1)), tolerance), exact, atol=10 * tolerance)


def test_stiff_kinetics_over_ten_decades_agree_with_radau():
    law = law_of({(1,): [-0.04, 0.04, 0], (2, 3): [1e4, -1e4, 0], (2, 2): [0, -3e7, 3e7]})
    times = np.r_[0, np.geomspace(1e-6, 1e4, 40)]
    path = roll(law, steps_at(times), np.eye(1, 3), 1e-9)
    np.testing.assert_allclose(path, solved(robertson, [1, 0, 0], times, "Radau"), rtol=1e-4, atol=1e-8)


@pytest.mark.parametrize("stiffness", [1, 1e5], ids=["explicit", "implicit"])
@pytest.mark.parametrize("harmonics", [0, 2])
def test_sensitivities_match_central_differences(stiffness, harmonics):
    random = np.random.default_rng(0)
    law = Law.zero(2, monomials_of([1, 2, 3], 3), random.normal(size=(harmonics, 2)), harmonics)
    law = law._replace(free=random.random(law.free.shape) < 0.6)
    law.free[:, 1:3] = True
    law = law.at(0.2 * random.normal(size=len(law.unknowns)))
    law.weights[:, 1:3] = [[-1, 0.5], [stiffness, -stiffness]]
    steps = Steps(np.arange(8) % 4 == 0, np.full(8, 0.4), 0.3 * random.normal(size=(8, 4, 1)))
    starts, view = np.array([[0.5, 0.5], [-0.4, -0.4]]), random.normal(size=(3, 2))
    found = sensitivities(law, steps, starts, 1e-10, view)
    for nudge in 1e-4 * random.normal(size=(3, found.shape[2])):
        ahead, behind = (
            roll(law.at(law.unknowns + sign * nudge[2:]), steps, starts + sign * nudge[:2], 1e-10)
            for sign in (1, -1)
        )
        np.testing.assert_allclose(found @ nudge, (ahead - behind) / 2 @ view.T, atol=3e-8, equal_nan=False)


def test_a_blow_up_ends_its_own_window_only():
    path = roll(law_of({(1, 1): [1]}), Steps.held(np.zeros((2, 0)), 4, 0.4), np.array([[1.0], [-1.0]]), 1e-9)
    np.testing.assert_allclose(path[:, 0], [1, 1 / 0.6, 5, np.nan, -1, -1 / 1.4, -1 / 1.8, -1 / 2.2], 1e-6)
