from dataclasses import replace

import numpy as np
import pytest
from simulated import study_of, van_der_pol

from quadlift.families.bounded import BOUNDED
from quadlift.families.family import Leader, Task
from quadlift.families.learned import LEARNED
from quadlift.families.linear import LINEAR
from quadlift.families.polynomial import POLYNOMIAL
from quadlift.families.waves import WAVES
from quadlift.selection.jobs import plan
from quadlift.training.objective import GaussNewton, Objective
from quadlift.training.probes import Probes


@pytest.mark.parametrize("family", [LINEAR, POLYNOMIAL, WAVES, LEARNED, BOUNDED], ids=lambda f: f.name)
def test_the_gradient_matches_central_differences(family):
    times, random = np.arange(150) * 0.1, np.random.default_rng(0)
    record = study_of(van_der_pol(times), times, np.sin(times)).training
    task = Task(record, 2, 14, 0)
    task = task._replace(leaders=(Leader(next(LEARNED.propose(task))[0], 1.0, 1.0),))
    # Damping is a projection, which the gradient leaves out.
    candidate = replace(next(family.propose(task))[-1], error=1e-6, growth=None)
    problem, _ = plan(candidate, record, 400, 1, 1)
    restart, latent = problem.table.windows(2.0), candidate.encode(problem.table)
    objective = Objective(candidate, problem, restart, latent[restart])
    probes = Probes(latent, problem.table.drive, 1.0, random) if candidate.learning else None

    def at(unknowns):
        point = objective.at(unknowns, 0.01)
        return point, probes and probes.drift(point.law)

    point, drift = at(objective.start)
    model = GaussNewton(objective, point, probes, drift, 0.01)
    for nudge in 1e-6 * random.normal(size=(3, len(objective.start))):
        ahead, behind = (objective.cost(*at(objective.start + sign * nudge), 0.01) for sign in (1, -1))
        assert 2 * model.gradient(point, drift) @ nudge == pytest.approx((ahead - behind) / 2, rel=1e-4)
    assert np.linalg.eigvalsh(model.matrix)[0] > -1e-9
