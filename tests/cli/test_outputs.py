import os
from pathlib import Path

import pytest
from handmade import model_of

import quadlift as ql


@pytest.mark.parametrize(
    "line",
    [
        "fit run.npz --out run.npz",
        "fit r*.npz --out ./run.npz",
        "fit run.npz --out link.npz",
        "fit store.zarr --out store.zarr/zarr.json",
        "predict m.quadlift --start run.npz --until 1 --out run.npz",
        "predict m.quadlift --start run.npz --until 1 --inputs u.csv --out u.csv",
        "predict m.quadlift --start run.npz --until 1 --at u.csv --out u.csv",
        "predict m.quadlift --start flow.xdmf --until 1 --out flow.h5",
        "report m.quadlift --out m.quadlift",
        "report m.quadlift run.npz --out run.npz",
        "analyse m.quadlift --linearise m.quadlift",
        "export m.quadlift --out m.quadlift",
    ],
)
def test_an_output_never_replaces_an_input(quadlift, save, line):
    save(model_of())
    os.symlink("run.npz", "link.npz")
    os.mkdir("store.zarr")
    for name in ("u.csv", "flow.h5", "store.zarr/zarr.json"):
        Path(name).write_text("1")
    Path("flow.xdmf").write_text('<DataItem Format="HDF">flow.h5:/u</DataItem>')
    out = Path(line.split()[-1])
    before = out.read_bytes()
    outcome = quadlift(line)
    assert outcome.status == 1
    assert "this command reads from it" in outcome.err
    assert out.read_bytes() == before


@pytest.mark.parametrize(
    "line", ["fit run.npz --out missing/m.quadlift", "fit run.npz --out .", "demo reactor --out run.npz"]
)
def test_an_unwritable_output_is_refused_before_training(quadlift, save, monkeypatch, line):
    save(model_of())
    monkeypatch.setitem(vars(ql), "fit", lambda *_, **__: pytest.fail("training started"))
    outcome = quadlift(line)
    assert outcome.status == 1
    assert outcome.err.startswith("Error: Cannot")
