import pytest

from quadlift.data.units import same_unit


@pytest.mark.parametrize(
    "pair",
    [("K", "Kelvin"), ("°C", "degree_Celsius"), ("m/s", "m s**-1"), ("W/(m² K)", "W m-2 K-1"), ("1", "-")],
)
def test_spellings_of_one_unit(pair):
    assert same_unit(*pair)


@pytest.mark.parametrize(
    "pair", [("K", "degC"), ("m/s", "ms"), ("mV", "MV"), ("m", "m2"), ("1e-3", "1"), ("%", "1")]
)
def test_different_units(pair):
    assert not same_unit(*pair)
