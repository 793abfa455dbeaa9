import os

import numpy as np
import pytest
from PIL import Image

import quadlift as ql


@pytest.fixture
def trained_on(monkeypatch):
    """The times that each fit was given. The quickest training stands in for the default."""
    times, fit = [], ql.fit

    def quick_fit(data, latent_dim=None, **_):
        times.append(data[0].times)
        return fit(data, latent_dim, training="opinf")

    monkeypatch.setitem(vars(ql), "fit", quick_fit)
    return times


def test_the_reactor_is_tested_past_its_training_data(quadlift, trained_on):
    assert quadlift("demo reactor --out new/folder").status == 0
    os.chdir("new/folder")
    np.testing.assert_array_equal(ql.read("reactor.npz")[0].times, trained_on[0])
    np.testing.assert_allclose(
        ql.read("reactor_later.npz")[0].times[[0, -1]], [trained_on[0][-1] + 0.05, 120]
    )
    assert ql.load("reactor.quadlift").latent_dim == 2
    with Image.open("reactor.png") as figure:
        assert figure.width > 600


def test_burgers_trains_on_every_other_snapshot(quadlift, trained_on):
    assert quadlift("demo burgers --cells 12").status == 0
    np.testing.assert_allclose(trained_on, [np.linspace(0, 1, 51)])
    assert ql.load("demo/burgers.quadlift").decode([0.0]).shape == (12, 12)
    assert os.path.getsize("demo/burgers.png")
    with Image.open("demo/burgers.gif") as animation:
        assert animation.n_frames > 10


@pytest.mark.parametrize("line", ["demo reactor", "fit run.npz --training opinf --out m.quadlift"])
def test_verbose_tells_the_story_of_that_fit_only(quadlift, trained_on, line):
    times = np.arange(40) * 0.2
    np.savez("run.npz", states=np.c_[np.cos(times), np.sin(times)], times=times)
    told = quadlift(f"{line} --verbose")
    assert told.status == 0 and "Holding out" in told.err and "operator inference, ridge" in told.err
    assert "Holding out" not in told.out + quadlift("fit run.npz --training opinf --out m.quadlift").err
