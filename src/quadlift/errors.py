"""Every way in which quadlift refuses. Messages say what was expected, what came and what to do."""

from typing import Any


class QuadliftError(ValueError):
    """The base of all refusals; the command line prints these without a traceback."""


class DataError(QuadliftError):
    """States, times, inputs, parameters or coordinates that cannot be used as given."""


class FileError(QuadliftError):
    """A file that cannot be read or written."""


class OptionError(QuadliftError):
    """An option that is unknown, out of range or at odds with the data or the model."""


class FitError(QuadliftError):
    """Training produced nothing usable."""


class BlowUpError(QuadliftError):
    """The latent state ran off to infinity at `time`; `partial` is the forecast up to there."""

    def __init__(self, message: str, time: float = float("nan"), partial: Any = None) -> None:
        super().__init__(message)
        self.time = time
        self.partial = partial


class ExtrapolationWarning(UserWarning):
    """A forecast left the range that the model was trained on, or the model failed its test."""
