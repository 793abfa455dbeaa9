import gc
import os
from pathlib import Path

import pytest
from handmade import model_of

import quadlift as ql
from quadlift.atomic import check_writable
from quadlift.matrices import write_matrices
from quadlift.model import archive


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


@pytest.mark.parametrize(
    "line",
    [
        "fit --training opinf --latent-dim 2 --out {} run.npz",  # as a shell expands --out run*.npz
        "report m.quadlift --out {} run.npz",
        "predict m.quadlift --start run.npz --until 1 --out {}",
        "export m.quadlift --out {}",
        "analyse m.quadlift --linearise {}",
    ],
)
@pytest.mark.parametrize("name", ["other.npz", "other.mat"])
def test_data_that_is_not_read_is_safe_too(quadlift, save, line, name):
    run = save(model_of())
    write_matrices(name, {"states": run.states, "times": run.times})
    before = Path(name).read_bytes()
    outcome = quadlift(line.format(name))
    assert outcome.status == 1
    assert "may be your data" in outcome.err
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize(
    "line",
    [
        *(
            f"predict m.quadlift --start run.npz --until 1 --out f.{s}"
            for s in ("npz", "mat", "h5", "nc", "csv")
        ),
        "export m.quadlift --out e.mat",
        "analyse m.quadlift --linearise l.npz",
    ],
)
def test_an_earlier_result_is_replaced_and_data_only_on_request(quadlift, save, line):
    save(model_of())
    out = Path(line.split()[-1])
    out.write_bytes(b"time,a\r\n0,1.25\r\n")
    assert [quadlift(line + more).status for more in ("", " --overwrite", "")] == [1, 0, 0]
    assert "may be your data" in quadlift(f"fit run.npz --out {out}").err


def test_the_demo_leaves_data_of_its_own_file_names(quadlift, save):
    save(model_of())
    os.rename("run.npz", "reactor.npz")
    assert "may be your data" in quadlift("demo reactor --out .").err


def test_checkpoints_outlive_a_fit_whose_model_cannot_be_saved(quadlift, save, monkeypatch):
    save(model_of())
    line = "fit run.npz --latent-dim 2 --training opinf --checkpoint kept --out new.quadlift"
    with monkeypatch.context() as patch:
        patch.setattr(archive, "write", lambda *_: check_writable("missing/folder"))
        assert quadlift(line).status == 1
    gc.collect()
    assert os.listdir("kept")
    assert quadlift(line).status == 0
    assert not os.listdir("kept")


def test_a_table_that_python_wrote_with_every_digit_is_no_forecast(quadlift, save):
    save(model_of())
    Path("mine.csv").write_bytes(data := b"time,a\r\n0.0,0.12345678901234566\r\n0.1,0.2345678901234567\r\n")
    outcome = quadlift("predict m.quadlift --start run.npz --until 1 --out mine.csv")
    assert outcome.status == 1 and "may be your data" in outcome.err
    assert Path("mine.csv").read_bytes() == data
