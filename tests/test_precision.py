import os

import jax
import pytest

from quadlift.precision import exact

PREALLOCATE = "XLA_PYTHON_CLIENT_PREALLOCATE"


@pytest.mark.parametrize("chosen", [None, "true"])
def test_jax_starts_without_claiming_memory_and_the_users_setting_stays(chosen, monkeypatch):
    seen = []
    monkeypatch.setattr(jax, "devices", lambda: seen.append(os.environ[PREALLOCATE]))
    monkeypatch.setattr(os, "environ", {PREALLOCATE: chosen} if chosen else {})
    with exact():
        assert os.environ.get(PREALLOCATE) == chosen
    assert seen == ([] if chosen else ["false"])
