import ctypes
import shutil
import subprocess

import lifted
import numpy as np
import pytest
from handmade import layout_of, model_of, oscillator
from untrained import with_convolutions

import quadlift as ql
from quadlift.errors import FileError, OptionError
from quadlift.exporting import c_code

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
STRICT = ["cc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic", "-O1"]


class Plant:
    def __init__(self, model, folder, **options):
        self.exported = ql.export(model, folder / "plant.c", **options)
        subprocess.run(
            [*STRICT, "-shared", "-fPIC", "plant.c", "-o", "plant.so", "-lm"], cwd=folder, check=True
        )
        self.library = ctypes.CDLL(str(folder / "plant.so"))

    def call(self, function, size, *vectors):
        result = np.full(size, np.nan)
        getattr(self.library, f"plant_{function}")(*map(pointer, (*vectors, result)))
        return result

    def step(self, z, dt, u=(), p=()):
        return self.library.plant_step(pointer(z), ctypes.c_double(dt), pointer(u), pointer(p))


def pointer(values):
    return np.ascontiguousarray(values, float).ctypes if len(values) else None


def test_every_kind_of_model_matches_python(case, tmp_path):
    model, plant, drive = case.model, Plant(case.model, tmp_path), (case.u, case.p)
    z = plant.call("encode", model.latent_dim, case.x, case.past_u, case.p)
    np.testing.assert_allclose(z, case.z, atol=1e-11)
    np.testing.assert_allclose(plant.call("decode", len(case.y), z, *drive), case.y, atol=1e-11, rtol=0)
    np.testing.assert_allclose(plant.call("rate", len(z), z, *drive), case.rate, atol=1e-9)
    for dt in model.dynamics.time_unit * np.array([0, 1e-6, 0.1, 7.0]):
        expected = model.step(z, dt, *drive)
        assert plant.step(z, dt, *drive) == 0
        np.testing.assert_allclose(z, expected, atol=1e-9, rtol=0)


def test_a_program_in_c_follows_the_exact_cycle(tmp_path):
    ql.export(model_of(oscillator, (0.5, 0, 0.25)), tmp_path / "2 tanks.c")
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "2 tanks.h"\n'
        "int main(void) {\n"
        "    double z[MODEL_2_TANKS_LATENT];\n"
        "    for (int i = 0; i < MODEL_2_TANKS_LATENT; i++) z[i] = model_2_tanks_start[i];\n"
        "    for (int i = 0; i < 1000; i++) if (model_2_tanks_step(z, 0.1, 0, 0)) return 1;\n"
        '    return printf("%.17g %.17g", z[0], z[1]) < 0;\n'
        "}\n"
    )
    subprocess.run([*STRICT, "main.c", "2 tanks.c", "-lm"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(tmp_path / "a.out").split()
    np.testing.assert_allclose(
        np.array(printed, float), 0.5 * np.array([np.cos(100), np.sin(100)]), atol=1e-11
    )


def test_a_lift_follows_a_parameter_that_changes(tmp_path):
    model, z = lifted.driven_oscillator(), np.array([0.5, 0, 0.25, 0])
    assert Plant(model, tmp_path).step(z, 1.0, [0], [0.5]) == 0
    np.testing.assert_allclose(z, model.step([0.5, 0, 0.25, 0.5], 1.0, [0], [0.5]), atol=1e-9)


def test_a_failed_step_says_why_and_leaves_the_state(tmp_path):
    plant = Plant(model_of(lambda z, d: z**2 + 0 * d, (-1.0,), layout_of((), ["u"])), tmp_path)
    z = np.array([1.0])
    statuses = [
        plant.step(z, dt, [u]) for dt, u in [(1.01, 0), (-1, 0), (np.nan, 0), (1e300, 0), (0.1, np.inf)]
    ]
    assert (statuses, z[0]) == ([1, 2, 2, 2, 2], 1)
    assert plant.step(z, 0.99, [0]) == 0 and z[0] == pytest.approx(100, rel=1e-10)


def test_names_stay_text(tmp_path):
    names = ['*/ #error "x\\', "??/\n%s é", "{{ 1 }}"]
    plant = Plant(model_of(like=layout_of(inputs=names)), tmp_path)
    found = (ctypes.c_char_p * 4).in_dll(plant.library, "plant_input_names")
    assert list(found) == [*(name.encode() for name in names), None]


def test_a_large_field_exports_its_probes(tmp_path, monkeypatch):
    monkeypatch.setattr(c_code, "MOST_NUMBERS", 1000)
    model = model_of(like=layout_of((30, 40)))
    with pytest.raises(OptionError, match=r"1,200 values .* `probes`"):
        ql.export(model, tmp_path / "plant.c")
    plant = Plant(model, tmp_path, probes=[700, "states[1,2]"])
    np.testing.assert_allclose(
        plant.call("decode", 2, [0.3, 0.1], [], []), model.decode([0.3, 0.1]).ravel()[[700, 42]]
    )
    assert "encoder is left out" in str(plant.exported)


@pytest.mark.parametrize("probes", [[], [12], [-1], [1.5], ["nothing"], [True], [[1, 2]]], ids=str)
def test_probes_that_name_no_value_are_refused(probes, tmp_path):
    with pytest.raises(OptionError, match="by index from 0 to 11"):
        ql.export(model_of(), tmp_path / "plant.c", probes=probes)


@pytest.mark.parametrize("name", ["plant.c", "plant.fmu"])
def test_convolutions_are_refused_by_name(name, tmp_path):
    with pytest.raises(OptionError, match=r"convolutional .* Export to \.onnx"):
        ql.export(with_convolutions(model_of(like=layout_of((80,)))), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_only_an_earlier_exports_header_is_replaced(tmp_path):
    for _ in range(2):
        ql.export(model_of(), tmp_path / "plant.c")
    (tmp_path / "plant.h").write_text("/* mine */")
    with pytest.raises(FileError, match="no earlier export"):
        ql.export(model_of(), tmp_path / "plant.c")
    assert (tmp_path / "plant.h").read_text() == "/* mine */"


def test_a_model_that_cannot_forecast_says_so_on_its_way_out(tmp_path):
    with pytest.warns(ql.ExtrapolationWarning, match="cannot forecast"):
        ql.export(model_of(error=0.7), tmp_path / "plant.c")
