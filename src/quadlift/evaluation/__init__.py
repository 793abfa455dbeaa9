"""Score a model's free runs against data."""

from quadlift.evaluation.results import Evaluation, RunScore
from quadlift.evaluation.scoring import evaluate

__all__ = ["Evaluation", "RunScore", "evaluate"]
