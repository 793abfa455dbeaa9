import shlex
from typing import NamedTuple

import numpy as np
import pytest
from handmade import data_of

from quadlift.cli import run


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def quadlift(capsys):
    """Run a command line in this process."""

    def command(line):
        capsys.readouterr()
        return Outcome(run(shlex.split(line)), *capsys.readouterr())

    return command


@pytest.fixture
def save():
    """Write a handmade model to m.quadlift and its first training run to run.npz, and return that run."""

    def write(model):
        model.save("m.quadlift")
        first = data_of(model)[0]
        extras = {name: getattr(first, name) for name in ("inputs", "parameters")}
        np.savez(
            "run.npz",
            states=first.states,
            times=first.times,
            **{k: v for k, v in extras.items() if v is not None},
        )
        return first

    return write
