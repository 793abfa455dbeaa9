"""What a forecast needs of a fresh process."""

import os
import subprocess
import sys

import pytest
from handmade import layout_of, model_of
from untrained import with_coordinate_decoder

# Numba then finds no folder for its cache, as in a read-only installation with a read-only home.
NO_CACHE = "import numba.core.caching as caching; caching.CacheImpl._locator_classes.clear()\n"
FORECAST = """
import multiprocessing, sys, numpy as np, quadlift as ql
model = ql.load("m.quadlift")
def total(x): return model.integrate([x, 0], np.linspace(0, 1, 200)).states.sum()
here = total(0.2)
assert not {"jax", "scipy.interpolate"} & set(sys.modules)
"""
FORK = """
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(total, [0.2]).get(60) == here
"""


@pytest.fixture
def run(tmp_path):
    with_coordinate_decoder(model_of(like=layout_of((300,)))).save(tmp_path / "m.quadlift")

    def errors(script):
        done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stderr

    return errors


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forecast_needs_no_jax_nor_compiling_and_survives_a_fork(run):
    run(FORECAST)  # in case this is the first use after installing
    assert "compiling" not in run(FORECAST + FORK)


def test_without_a_cache_it_compiles_and_says_so_once(run):
    assert run(NO_CACHE + FORECAST).count("compiling") == 1
