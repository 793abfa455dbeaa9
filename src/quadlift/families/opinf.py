"""The paper's baseline: POD, then quadratic operators by ridge regression."""

from collections.abc import Iterator

from quadlift.dynamics.law import Law
from quadlift.families.family import Family, Start, Task
from quadlift.families.frames import measured_frame
from quadlift.families.linear import SIZES
from quadlift.families.polynomial import quadratic_monomials
from quadlift.families.regression import roughness

_RIDGES = (1e-13, 1e-10, 1e-7, 1e-5, 1e-3, 1e-1)
_LEADING = 10  # coordinates that multiply each other


def _propose(task: Task) -> Iterator[Start]:
    for size in task.sizes(SIZES, task.record.rank):
        frame = measured_frame(task.record, size, with_detail=False)
        assert frame.integrals
        law = Law.zero(size, quadratic_monomials(size, task.record.drive_count, _LEADING))
        fit = frame.integrals.fit(law)
        yield tuple(
            frame.candidate(OPINF.name, f"ridge {ridge:g}", fit.dense(ridge * roughness(law)))
            for ridge in _RIDGES
        )


OPINF = Family("operator inference", "POD with operator inference", _propose, rounds=(), grows=True)
