from dataclasses import replace

import numpy as np
import pytest
from simulated import noisy, study_of, van_der_pol

from quadlift.families.family import Task
from quadlift.families.learned import LEARNED
from quadlift.families.polynomial import POLYNOMIAL
from quadlift.selection.jobs import plan
from quadlift.training.candidate import Smoothing
from quadlift.training.refinement import refine, resumed

TIMES = np.arange(300) * 0.1


def test_the_evidence_does_not_depend_on_the_scale_of_the_residuals():
    record = study_of(noisy(van_der_pol(TIMES), 0.01), TIMES).training
    cubic = next(
        s[0] for s in POLYNOMIAL.propose(Task(record, None, 64, 0)) if s[0].settings.startswith("degree 3")
    )
    problem, random = plan(cubic, record, 400, 1, 1)[0], np.random.default_rng(0)
    trained = refine(cubic, problem, 10, random)[-1].candidate
    full, halved = (
        resumed(replace(trained, emphasis=emphasis), problem, 10, random) for emphasis in (1.0, 0.5)
    )
    np.testing.assert_allclose(full.priors, halved.priors, rtol=0.05)


def test_smooth_networks_stand_in_for_the_trained_ones_and_leave_the_training_alone():
    record = study_of(van_der_pol(TIMES), TIMES).training
    (start,) = next(LEARNED.propose(Task(record, 3, 3, 0)))
    problem = plan(start, record, 400, 1, 1)[0]
    plain, smooth = (
        refine(replace(start, smoothing=smoothing), problem, 2, np.random.default_rng(0))[-1].candidate
        for smoothing in (None, Smoothing(0.3, 0.3))
    )
    np.testing.assert_array_equal(smooth.for_training().encoder.hidden, plain.encoder.hidden)
    assert smooth.encoder.hidden.shape[1] > 100 > plain.encoder.hidden.shape[1]
    table = problem.table
    assert smooth.encode(table) == pytest.approx(plain.encode(table), abs=0.2)
