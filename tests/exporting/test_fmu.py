import shutil
import subprocess
import zipfile
from dataclasses import replace

import fmpy
import lifted
import numpy as np
import pytest
from fmpy.fmi1 import FMICallException
from fmpy.validation import validate_fmu
from handmade import layout_of, model_of

import quadlift as ql
from quadlift.data import Clock, Field, Layout
from quadlift.errors import OptionError

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


def exported(model, folder, **options):
    ql.export(model, path := str(folder / "plant.fmu"), **options)
    assert validate_fmu(path) == []
    return path


def outputs(result):
    return np.column_stack([result[name] for name in result.dtype.names[1:]])


def test_every_kind_of_model_runs_from_its_first_training_state(case, tmp_path):
    model, first = case.model, case.model.summary.paths[0]
    result = fmpy.simulate_fmu(
        exported(model, tmp_path), stop_time=first.times[10], output_interval=first.times[1]
    )
    expected = model.layout.flatten(model.decode(first.latent[:11], first.inputs[:11], first.parameters))
    np.testing.assert_allclose(outputs(result), expected, atol=1e-9, rtol=0)


def test_the_start_the_parameters_and_the_inputs_are_set_by_name(tmp_path):
    model, times = lifted.driven_oscillator(), np.arange(21) / 4
    x0, inputs = model.decode([0.3, -0.2, 0, 0], [0], [0]), 0.1 * np.sin(times)
    values = {f"start.states[{i}]": value for i, value in enumerate(x0)} | {"mu": 0.4}
    signals = np.rec.fromarrays([times, inputs], names=["time", "u"])
    result = fmpy.simulate_fmu(
        exported(model, tmp_path), stop_time=5, output_interval=0.25, start_values=values, input=signals
    )
    np.testing.assert_allclose(
        outputs(result), model.predict(x0, times, inputs, [0.4], hold=True).states, atol=1e-9
    )


def test_probes_start_from_base_states_and_time_is_in_seconds(tmp_path):
    model = lifted.van_der_pol()
    model = replace(model, layout=replace(model.layout, clock=Clock("min")))
    path = exported(model, tmp_path, probes=[2])
    result = fmpy.simulate_fmu(path, stop_time=120, output_interval=60, start_values={"start.z1": 1.5})
    np.testing.assert_allclose(result["states[2]"], model.integrate([1.5, 0, 2.25], [0, 1, 2]).states[:, 2])
    assert fmpy.read_model_description(path).defaultExperiment.stopTime in (1800, "1800.0")


def test_names_and_units_stay_text(tmp_path):
    odd = '<a b="&"/> é\n\x01*/'
    fields = Field(odd, (), unit="m²/<s>"), Field("v", (2,), channel_names=("x", "y"))
    layout = Layout(fields, True, input_names=("time", "flow [l/s]"), parameter_names=("v.x",))
    variables = fmpy.read_model_description(exported(model_of(like=layout), tmp_path)).modelVariables
    named = [(v.name, v.unit) for v in variables if v.causality in ("input", "output")]
    assert named == [
        ("time_2", None),
        ("flow [l/s]", "l/s"),
        ('<a b="&"/> é  */', "m²/<s>"),
        ("v.x_2", None),
        ("v.y", None),
    ]


def test_units_in_a_table_reach_the_fmu_through_a_saved_model(tmp_path):
    rows = "".join(f"{t},{0.5**t},{t * t},{1 / (1 + t)},3\n" for t in range(5))
    (tmp_path / "run.csv").write_text(f"time [s],level [m],heat [K],flow [l/s],mass [kg]\n{rows}")
    model_of(like=ql.read(tmp_path / "run.csv", inputs="flow", parameters="mass")).save(
        tmp_path / "m.quadlift"
    )
    variables = fmpy.read_model_description(
        exported(ql.load(tmp_path / "m.quadlift"), tmp_path)
    ).modelVariables
    expected = {"level": "m", "heat": "K", "flow": "l/s", "mass": "kg"}
    assert {v.name: v.unit for v in variables if v.name in expected} == expected


def test_a_state_is_saved_and_restored_and_a_blow_up_is_an_error(tmp_path):
    path = exported(model_of(lambda z, _: z**2, (1.0,), layout_of(()), span=0.5), tmp_path)
    description = fmpy.read_model_description(path)
    latent = [v.valueReference for v in description.modelVariables if v.name == "z1"]
    fmu = fmpy.instantiate_fmu(fmpy.extract(path, tmp_path / "unpacked"), description)
    fmu.setupExperiment()
    fmu.enterInitializationMode()
    fmu.exitInitializationMode()
    saved = fmu.serializeFMUstate(fmu.getFMUstate())
    fmu.doStep(0, 0.5)
    assert fmu.getReal(latent) == pytest.approx([2])
    with pytest.raises(FMICallException):
        fmu.doStep(0.5, 0.6)
    fmu.setFMUstate(fmu.deSerializeFMUstate(saved))
    assert fmu.getReal(latent) == pytest.approx([1])
    fmu.freeInstance()


@pytest.mark.parametrize(("variable", "reason"), [("PATH", "no C compiler"), ("CC", "nowhere failed")])
def test_without_a_compiler_the_sources_are_there_and_it_says_so(variable, reason, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delenv("CC", raising=False)
        patch.setenv(variable, "nowhere")
        assert reason in str(ql.export(lifted.pendulum(), tmp_path / "plant.fmu"))
    with zipfile.ZipFile(tmp_path / "plant.fmu") as archive:
        assert archive.namelist() == ["modelDescription.xml", "sources/plant.c"]
        source = archive.extract("sources/plant.c", tmp_path)
    strict = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-DFMI2_FUNCTION_PREFIX=plant_"]
    subprocess.run(["cc", *strict, "-c", source], cwd=tmp_path, check=True)


def test_a_large_field_needs_probes(tmp_path):
    with pytest.raises(OptionError, match=r"20,000 outputs.* `probes`"):
        ql.export(model_of(like=layout_of((20_000,))), tmp_path / "plant.fmu")
