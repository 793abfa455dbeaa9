"""Series on meshes, and forecasts that go back onto them."""

import gzip
from pathlib import Path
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


@pytest.mark.parametrize("suffix", [".vti", ".vtk"])
def test_times_come_from_the_files_or_their_names(tmp_path, suffix):
    grid, times = pv.ImageData(dimensions=(3, 2, 1)), [0, 5e-5, 1e-4, 2.5e-4]
    for step, time in enumerate(times):
        grid.clear_data()
        grid["u"] = np.full(6, float(step))
        grid.save(tmp_path / f"named_{time:g}{suffix}")
        grid.field_data["TimeValue"] = [time]
        grid.save(tmp_path / f"held_{'dcba'[step]}{suffix}")
    for files in (sorted(tmp_path.glob("named*")), tmp_path / "held*"):
        run = read(files)[0]
        assert (run.times.tolist(), run.states[:, 0].tolist()) == (times, [0, 1, 2, 3])


@pytest.mark.filterwarnings("ignore:.*mesh moves")
def test_the_motion_of_a_mesh_is_a_field_and_remeshing_is_refused(tmp_path):
    grid = save_series(tmp_path, ".vtp")
    grid.translate((1, 0, 0)).save(tmp_path / "out_5.vtp")
    with pytest.raises(OptionError, match="mesh moves"):
        read(tmp_path / "run.pvd")
    with pytest.warns(UserWarning, match="mesh moves"):
        moved = read(tmp_path / "run.pvd", states="points")[0].states
    np.testing.assert_allclose(moved[1] - moved[0], np.tile([1, 0, 0], (grid.n_points, 1)), atol=1e-6)
    grid.faces = grid.faces.reshape(-1, 4)[::-1].ravel()
    grid.save(tmp_path / "out_10.vtp")
    with pytest.raises(FileError, match="step 2 has another mesh"):
        read(tmp_path / "run.pvd", states="p")


def test_openfoam_values_keep_their_digits(tmp_path):
    def save(name, kind, body, form="ascii"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        header = f"FoamFile {{ version 2.0; format {form}; class {kind}; object {Path(name).stem}; }}\n"
        text = header.encode() + (body if isinstance(body, bytes) else body.encode())
        (tmp_path / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)

    mesh = "constant/polyMesh/"
    save(mesh + "points", "vectorField", "4((0 0 0) (1 0 0) (0 1 0) (0 0 1))")
    save(mesh + "faces", "faceList", "4(3(0 2 1) 3(0 1 3) 3(0 3 2) 3(1 2 3))")
    save(mesh + "owner", "labelList", "4(0 0 0 0)")
    save(mesh + "neighbour", "labelList", "0()")
    save(mesh + "boundary", "polyBoundaryMesh", "1(walls { type wall; nFaces 4; startFace 0; })")
    pressures = [101325.0001, 101325.0002, 101325.0003]
    field = (
        b"dimensions [1 -1 -2 0 0 0 0];\ninternalField %s;\nboundaryField { walls { type zeroGradient; } }\n"
    )
    listed = b"nonuniform List<scalar> 1(%s)"
    save("0/p", "volScalarField", field % b"uniform 101325.0001")
    save("0.5/p.gz", "volScalarField", field % (listed % b"101325.0002"))
    save("1/p", "volScalarField", field % (listed % np.float64(pressures[2]).tobytes()), "binary")
    (tmp_path / "case.foam").touch()
    assert read(tmp_path / "case.foam")[0].states[:, 0].tolist() == pressures
