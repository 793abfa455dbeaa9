"""Series on meshes, and forecasts that go back onto them."""

from types import SimpleNamespace

import numpy as np
import pytest

from quadlift.errors import FileError, OptionError
from quadlift.readers import read, read_start
from quadlift.writers import write

pv = pytest.importorskip("pyvista")

TIMES = [0.0, 0.5, 2.0]


def tetrahedron_as_polyhedron():
    faces = [4, 3, 0, 2, 1, 3, 0, 1, 3, 3, 0, 3, 2, 3, 1, 2, 3]
    points = np.vstack([np.zeros(3), np.eye(3), np.ones(3)])
    return pv.UnstructuredGrid(
        [len(faces), *faces, 4, 1, 2, 3, 4], [pv.CellType.POLYHEDRON, pv.CellType.TETRA], points
    )


MESHES = {
    ".vtp": lambda: pv.Plane(i_resolution=3, j_resolution=2).triangulate(),
    ".vti": lambda: pv.ImageData(dimensions=(4, 3, 2), spacing=(1, 2, 3)),
    ".vtu": tetrahedron_as_polyhedron,
}


def save_series(folder, suffix):
    grid = MESHES[suffix]()
    grid.clear_data()
    for step, time in enumerate(TIMES):
        grid.point_data["U"] = time * np.array(grid.points, float)
        grid.cell_data["p"] = time + grid.cell_centers().points[:, 0]
        grid.save(folder / f"out_{5 * step}{suffix}")
    steps = "".join(f'<DataSet timestep="{t}" file="out_{5 * i}{suffix}"/>' for i, t in enumerate(TIMES))
    (folder / "run.pvd").write_text(f'<VTKFile type="Collection"><Collection>{steps}</Collection></VTKFile>')
    return grid


@pytest.mark.parametrize("suffix", MESHES)
def test_fields_come_with_their_positions_and_go_back_onto_the_mesh(tmp_path, suffix):
    original = save_series(tmp_path, suffix)
    with pytest.raises(OptionError, match="--states"):
        read(tmp_path / "run.pvd")
    data = read(tmp_path / "run.pvd", states="U,p")
    (velocity, pressure), run = data.layout.fields, data[0]
    assert run.times.tolist() == TIMES
    np.testing.assert_allclose(run.states["U"][2], 2 * velocity.coordinates)
    np.testing.assert_allclose(run.states["p"][1], 0.5 + pressure.coordinates[:, 0], atol=1e-6)

    model, chunks = SimpleNamespace(layout=data.layout), lambda: iter([(slice(0, 3), run.states)])
    write(SimpleNamespace(model=model, times=run.times, at=None, chunks=chunks), tmp_path / "forecast.pvd")
    reader = pv.get_reader(tmp_path / "forecast.pvd")
    reader.set_active_time_value(2.0)
    written = reader.read()[0]
    np.testing.assert_array_equal(written.point_data["U"], original.point_data["U"])
    np.testing.assert_array_equal(written.cell_data["p"], original.cell_data["p"])
    for size in ("Area", "Volume"):
        np.testing.assert_allclose(written.compute_cell_sizes()[size], original.compute_cell_sizes()[size])
    np.testing.assert_array_equal(read(tmp_path / "forecast.pvd", like=data.layout)[0].flat(), run.flat())


def test_files_of_one_snapshot_make_one_run_or_a_start(tmp_path):
    save_series(tmp_path, ".vti")
    data = read(tmp_path / "out_*.vti", states="p", dt=0.1)
    np.testing.assert_array_equal(data[0].states, read(tmp_path / "run.pvd", states="p")[0].states)
    np.testing.assert_array_equal(read_start(tmp_path / "out_5.vti", data.layout).snapshot, data[0].states[1])


def test_a_mesh_that_changes_is_refused(tmp_path):
    grid = save_series(tmp_path, ".vtp")
    grid.subdivide(1).save(tmp_path / "out_5.vtp")
    with pytest.raises(FileError, match="step 1 has another mesh for U"):
        read(tmp_path / "run.pvd", states="U")
