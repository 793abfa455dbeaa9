"""Run independent jobs on local threads or a Dask cluster, with progress and checkpoints."""

from quadlift.work.checkpoints import saving
from quadlift.work.threads import one_blas_thread, report
from quadlift.work.work import Work

__all__ = ["Work", "one_blas_thread", "report", "saving"]
