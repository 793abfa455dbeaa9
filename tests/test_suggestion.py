import json

import numpy as np
import pytest
from handmade import layout_of, model_of

import quadlift as ql
from quadlift.cli.app import run
from quadlift.errors import QuadliftError


@pytest.fixture(scope="module")
def model():
    return model_of(like=layout_of(parameters=["p"]), drives=[[0.0], [0.05], [0.1], [0.15], [1.0]])


def test_suggestions_fill_the_gap_from_the_common_start(model):
    runs = ql.suggest(model, 2)
    first, second = (run.parameters[0] for run in runs)
    assert 0.35 < first < 0.85 and abs(first - second) > 0.1
    np.testing.assert_allclose(runs[0].start, model.decode([0.5, 0], parameters=first), atol=1e-9)


def test_a_wider_range_is_explored(model):
    assert 1.2 < ql.suggest(model, within=(0, 2))[0].parameters[0] <= 2


def test_without_parameters_other_starts_are_suggested():
    model = model_of()
    runs = ql.suggest(model, 3)
    starts = np.array([model.encode(run.start) for run in runs])
    assert runs[0].parameters is None and len(np.unique(starts.round(3), axis=0)) == 3
    assert (starts >= model.ranges.latent[0] - 1e-9).all() and (starts <= model.ranges.latent[1] + 1e-9).all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"count": 0}, "from 1 to"),
        ({"count": 10**9}, "from 1 to"),
        ({"within": (1, 0)}, "Swap"),
        ({"within": 3}, "pair"),
    ],
)
def test_bad_requests_are_refused(model, options, words):
    with pytest.raises(QuadliftError, match=words):
        ql.suggest(model, **options)


def test_the_command_names_the_same_runs(model, tmp_path, capsys):
    model.save(path := str(tmp_path / "m.quadlift"))
    expected = [run.parameters[0] for run in ql.suggest(model, 2, within=(0, 2))]
    assert run(["suggest", path, "--count", "2", "--highest", "2", "--json"]) == 0
    assert [run["parameters"]["p"] for run in json.loads(capsys.readouterr().out)["runs"]] == expected
    assert run(["suggest", path]) == 0 and capsys.readouterr().out.startswith("Run 1: p = 0.")


def test_huddled_runs_are_not_only_fled_from():
    model = model_of(like=layout_of(parameters=["p"]), drives=[[0.3], [0.31]])
    chosen = np.sort([0.3, *(run.parameters[0] for run in ql.suggest(model, 5, within=(0, 1)))])
    assert np.diff([0, *chosen, 1]).max() < 0.35
