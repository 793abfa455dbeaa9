"""A heading with its unit and the bare name stand for each other, whichever the model was given."""

import numpy as np
import pandas as pd
import pytest
from handmade import model_of

import quadlift as ql
from quadlift.errors import DataError, OptionError

pytestmark = pytest.mark.filterwarnings("ignore::quadlift.ExtrapolationWarning")

TIMES = np.linspace(0, 3, 31)
TABLE = pd.DataFrame(
    {"Heater [%]": np.cos(TIMES), "plate [°C]": np.sin(TIMES), "block [°C]": TIMES**2},
    pd.Index(TIMES, name="time"),
)


def dataset(table):
    return ql.Dataset(table.iloc[:, :0:-1], inputs=table.iloc[:, :1])


USES = [
    lambda model, table: model.predict(table.iloc[3], TIMES, table).states,
    lambda model, table: model.step([0.1, 0.2], 1, table.iloc[3]),
    lambda model, table: ql.evaluate(model, dataset(table)).error,
    lambda model, table: model.filter().update(0, table.iloc[3], table.iloc[3]).latent,
    lambda model, table: model.filter(sensors=["plate"]).update(0, table.iloc[3], table.iloc[3]).latent,
]


@pytest.fixture
def path(tmp_path):
    TABLE.to_csv(tmp_path / "rig.csv")
    return tmp_path / "rig.csv"


@pytest.fixture(params=["read", "pandas"])
def model(request, path):
    return model_of(like=ql.read(path, inputs="Heater") if request.param == "read" else dataset(TABLE))


@pytest.mark.parametrize("use", USES)
def test_with_and_without_units(model, use):
    bare = TABLE.rename(columns=lambda name: name.split()[0])
    respelled = TABLE.rename(columns=lambda name: name.replace("[°C]", "(degC)"))
    for table in (TABLE, respelled):
        np.testing.assert_array_equal(use(model, table), use(model, bare))


@pytest.mark.parametrize("use", USES)
def test_an_input_in_another_unit_is_refused(model, use):
    with pytest.raises(DataError, match="W"):
        use(model, TABLE.rename(columns={"Heater [%]": "Heater [W]"}))


@pytest.mark.parametrize("use", USES[:1] + USES[2:])
def test_a_channel_in_another_unit_is_refused(model, use):
    with pytest.raises(DataError, match="K"):
        use(model, TABLE.rename(columns={"plate [°C]": "plate [K]"}))


def test_options_take_headings(model, path):
    assert ql.read(path, inputs="Heater [%]").layout.input_names == ("Heater",)
    with pytest.raises(DataError, match="W"):
        ql.read(path, inputs="Heater [W]")
    first, second = (model.filter(sensors=[name]).update(0, 0.3, 0.1) for name in ("plate", "plate [°C]"))
    np.testing.assert_array_equal(first.latent, second.latent)
    with pytest.raises((DataError, OptionError), match="K"):
        model.filter(sensors=["plate [K]"])
