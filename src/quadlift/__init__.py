"""Tiny, readable quadratic models of simulations and experiments, learned from snapshots."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from quadlift import plots as plots
    from quadlift import problems as problems
    from quadlift.analysis import analyse as analyse
    from quadlift.analysis import equilibria as equilibria
    from quadlift.analysis import limit_cycles as limit_cycles
    from quadlift.analysis import linearise as linearise
    from quadlift.analysis import sweep as sweep
    from quadlift.data import Dataset as Dataset
    from quadlift.evaluation import evaluate as evaluate
    from quadlift.exporting import export as export
    from quadlift.exporting import to_casadi as to_casadi
    from quadlift.exporting import to_control as to_control
    from quadlift.fitting import fit as fit
    from quadlift.inference import calibrate as calibrate
    from quadlift.inference import place_sensors as place_sensors
    from quadlift.model import Model as Model
    from quadlift.model import load as load
    from quadlift.readers import read as read
    from quadlift.reporting import report as report
    from quadlift.suggestion import suggest as suggest
    from quadlift.writers import write as write

# Names are imported on first use, so that a command pays only for what it needs.
_EXPORTS = {
    "analysis": ["analyse", "equilibria", "limit_cycles", "linearise", "sweep"],
    "data": ["Dataset"],
    "errors": ["BlowUpError", "ExtrapolationWarning", "QuadliftError"],
    "evaluation": ["Evaluation", "evaluate"],
    "exporting": ["export", "to_casadi", "to_control"],
    "fitting": ["fit"],
    "inference": ["calibrate", "place_sensors"],
    "model": ["Forecast", "Inputs", "Model", "load"],
    "readers": ["read"],
    "reporting": ["report"],
    "suggestion": ["suggest"],
    "writers": ["write"],
}
_SUBPACKAGES = ["analysis", "plots", "problems"]
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}

__all__ = sorted([*_HOMES, *_SUBPACKAGES])


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"quadlift.{name}")
    if name in _HOMES:
        return getattr(import_module(f"quadlift.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'quadlift' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
