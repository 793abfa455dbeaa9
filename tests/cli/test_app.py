import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from handmade import model_of

from quadlift.cli import cache


def process(line, *python_options, **environment):
    words = [sys.executable, *python_options, "-m", "quadlift", *shlex.split(line)]
    return subprocess.run(words, capture_output=True, text=True, env=os.environ | environment)


def imported(result):
    return {line.split("|")[-1].strip() for line in result.stderr.splitlines()}


def test_help_lists_the_verbs_and_imports_no_arrays():
    result = process("--help", "-X", "importtime")
    assert result.returncode == 0
    for verb in ("demo", "info", "fit", "show", "predict", "evaluate", "report", "analyse", "export"):
        assert f" {verb} " in result.stdout
    assert "cyclopts" in imported(result)
    assert not {"numpy", "jax"} & imported(result)


def test_predict_imports_little(save):
    save(model_of())
    result = process("predict m.quadlift --start run.npz --until 1 --out f.npz", "-X", "importtime")
    assert result.returncode == 0
    assert not {"pandas", "xarray", "matplotlib", "jax", "dask", "scipy.interpolate"} & imported(result)


@pytest.mark.skipif(sys.platform != "linux", reason="the cache folder is moved by an XDG variable")
@pytest.mark.parametrize(("mode", "is_used"), [(0o700, True), (0o777, False)])
def test_a_cache_that_others_can_write_is_not_used_and_old_entries_go(monkeypatch, mode, is_used):
    monkeypatch.setattr(os, "environ", {"XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"]})
    folder = Path("cache/quadlift/jax")
    folder.mkdir(parents=True)
    folder.chmod(mode)
    for name in ("old", "new"):
        (folder / name).touch()
    os.utime(folder / "old", (0, 0))
    cache.keep_compiled_code()
    assert ("JAX_COMPILATION_CACHE_DIR" in os.environ) == is_used
    assert set(os.listdir(folder)) == ({"new"} if is_used else {"old", "new"})


def test_a_refusal_is_one_line_without_a_traceback():
    Path("m.quadlift").write_text("not a model")
    result = process("show m.quadlift")
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("Error: m.quadlift is damaged")
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    "line", ["predcit", "fit a.npz", "fit a.npz --out m --seed x", "show a b", "demo heat"]
)
def test_misuse_exits_with_2(quadlift, line):
    outcome = quadlift(line)
    assert (outcome.status, outcome.out) == (2, "")
    assert "--help" in outcome.err


def test_a_console_without_unicode_still_shows_a_model(save):
    save(model_of(measured="‖z‖"))
    result = process("show m.quadlift", PYTHONIOENCODING="ascii")
    assert result.returncode == 0
    assert "Measured: ?z?" in result.stdout


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
def test_ctrl_c_while_writing_exits_quietly_and_keeps_the_old_file(save):
    save(model_of())
    Path("m2.quadlift").write_text("earlier")
    script = (
        "import os, signal, quadlift, quadlift.cli\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "quadlift.fit = lambda data: quadlift.load('m.quadlift')\n"
        "os.fsync = lambda _: signal.raise_signal(signal.SIGINT)\n"
        "quadlift.cli.main()"
    )
    words = [sys.executable, "-c", script, "fit", "run.npz", "--out", "m2.quadlift"]
    result = subprocess.run(words, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (128 + signal.SIGINT, "")
    assert "Wrote" not in result.stdout
    assert Path("m2.quadlift").read_text() == "earlier"
    assert not list(Path().glob(".quadlift-*"))
