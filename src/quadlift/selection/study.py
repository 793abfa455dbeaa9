"""The data of one fit: split, then compressed, then prepared for training."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from quadlift.compression import Compressed
from quadlift.data import Dataset
from quadlift.preparation.record import Record
from quadlift.preparation.split import Split
from quadlift.selection.validation import Validation


@dataclass(frozen=True)
class Study:
    """`training` says whether encoders may read a history, and the other records follow it."""

    data: Dataset
    split: Split
    compressed: Compressed
    training: Record

    def with_history(self) -> "Study":
        return replace(self, training=self.training.with_history())

    @cached_property
    def everything(self) -> Record:
        return self.training.on(self.split.everything, len(self.compressed.modes))

    @cached_property
    def validation(self) -> Validation:
        return Validation.of(self.training, self.training.on(self.split.held_out))

    @cached_property
    def spread(self) -> float:
        """The root mean square of all scaled data about its mean, to which reported errors are relative."""
        runs = [run.cut(run.is_sound) for run in self.training.runs]
        coefficients, lost = (
            np.concatenate(part) for part in zip(*((r.coefficients, r.lost) for r in runs), strict=True)
        )
        return float(np.sqrt(coefficients.var(axis=0).sum() + lost.mean()))
