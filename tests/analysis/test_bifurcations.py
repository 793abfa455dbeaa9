import json

import numpy as np
import pytest
from handmade import layout_of, model_of, oscillator

import quadlift as ql
from quadlift.errors import OptionError

ONE = layout_of(parameters=["a"])


@pytest.mark.parametrize(
    ("offset", "scale", "time_unit"), [(0, 1, 1), (1e7, 1e3, 1e-12), (0.165, -1e-2, 1e9)]
)
def test_a_hopf_point_and_its_cycles_in_any_units(offset, scale, time_unit):
    drives = offset + scale * np.array([[-0.2], [0.31]])
    model = model_of(
        lambda z, d: oscillator(z, (d - offset) / scale), (0.3, 0, 0), ONE, drives=drives, time_unit=time_unit
    )
    result = ql.sweep(model)
    (hopf,) = result.bifurcations
    assert hopf.kind == "Hopf"
    assert hopf.value == pytest.approx(offset, abs=1e-6 * abs(scale))
    assert hopf.period / time_unit == pytest.approx(2 * np.pi)
    assert hopf.change.endswith(" unstable above" if scale > 0 else " stable above")
    assert result.values[[0, -1]] == pytest.approx(result.trained)
    growth = (result.values - offset) / scale
    np.testing.assert_allclose(result.growth * time_unit, growth, atol=1e-8)
    np.testing.assert_array_equal(result.stable, growth < 0)
    grid = (np.linspace(*result.trained, 41) - offset) / scale
    np.testing.assert_allclose([c.amplitude for c in result.cycles], np.sqrt(grid[grid > 0]), rtol=1e-3)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["bifurcations"][0]["value"] == hopf.value
    assert "Hopf at a = " in str(result)


def test_a_subcritical_hopf_point_has_unstable_cycles_below_it():
    def rate(z, drive):
        return [
            (drive[0] + z[2]) * z[0] - z[1],
            z[0] + (drive[0] + z[2]) * z[1],
            z[0] ** 2 + z[1] ** 2 - z[2],
        ]

    model = model_of(rate, (0.2, 0, 0), ONE, drives=[[-0.3], [-0.1]])
    result = ql.sweep(model, "a", np.linspace(-0.19, 0.05, 13))
    assert not any(cycle.stable for cycle in result.cycles)
    radii = np.sqrt(np.linspace(0.19, 0.01, 10))
    np.testing.assert_allclose([cycle.amplitude for cycle in result.cycles], radii, rtol=1e-3)
    assert "outside the trained range" in result.warnings[0]


def test_the_equilibrium_is_followed_round_a_fold():
    model = model_of(lambda z, d: [d[0] - 0.05 - z[0] ** 2], (0.0,), layout_of(inputs=["u"]))
    result = ql.sweep(model, values=[-1, 1])
    (fold,) = result.bifurcations
    assert (fold.kind, fold.value) == ("fold", pytest.approx(0.05))
    np.testing.assert_allclose(result.latent[:, 0] ** 2, result.values - 0.05, atol=1e-9)
    np.testing.assert_array_equal(result.stable, result.latent[:, 0] > 0)
    assert result.values[[0, -1]] == pytest.approx([1, 1])


def test_a_closed_curve_of_equilibria_has_two_folds():
    model = model_of(lambda z, d: [1 - d[0] ** 2 - z[0] ** 2], (0.0,), ONE)
    found = ql.sweep(model, 0, [-2, 2]).bifurcations
    assert [point.kind for point in found] == ["fold", "fold"]
    assert sorted(point.value for point in found) == pytest.approx([-1, 1])


def test_an_exchange_of_stability_is_a_branch_point():
    model = model_of(lambda z, d: [(d[0] - 0.02) * z[0] - z[0] ** 2], (0.5,), ONE)
    (point,) = ql.sweep(model, values=[-0.5, 0.5]).bifurcations
    assert (point.kind, point.value) == ("branch point", pytest.approx(0.02, abs=1e-6))


def test_the_other_parameters_stay_where_they_are_put():
    model = model_of(lambda z, d: oscillator(z, [d[0] - d[1]]), (0.3, 0, 0), layout_of(parameters="ab"))
    (hopf,) = ql.sweep(model, "b", [0.1, 0.4], parameters=[0.3, 0.2]).bifurcations
    assert hopf.value == pytest.approx(0.3, abs=1e-6)


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ("", {}, "no parameter or input"),
        ("ab", {}, r"one of \['a', 'b'\]"),
        ("a", {"parameter": "c"}, "not 'c'"),
        ("a", {"parameter": 1}, "not 1"),
        ("a", {"values": [0.2]}, "2 to 10,000 different"),
        ("a", {"values": [0, 1e200]}, "too far to analyse"),
        ("a", {"values": [-2, -1]}, "no isolated equilibrium"),
    ],
)
def test_a_sweep_that_cannot_be_made_is_refused(names, options, message):
    model = model_of(lambda z, d: [d.sum() - z[0] ** 2], (0.5,), layout_of(parameters=names))
    with pytest.raises(OptionError, match=message):
        ql.sweep(model, **options)
