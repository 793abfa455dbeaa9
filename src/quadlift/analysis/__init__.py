"""What the model says of its system: equilibria, limit cycles, linear models and bifurcations."""

from quadlift.analysis.bifurcations import Bifurcation, Sweep, sweep
from quadlift.analysis.cycles import LimitCycle, limit_cycles
from quadlift.analysis.equilibrium import Equilibrium, equilibria
from quadlift.analysis.families import SweptCycle
from quadlift.analysis.linearisation import Linearisation, linearise
from quadlift.analysis.overview import Analysis, analyse

__all__ = [
    "Analysis",
    "Bifurcation",
    "Equilibrium",
    "LimitCycle",
    "Linearisation",
    "Sweep",
    "SweptCycle",
    "analyse",
    "equilibria",
    "limit_cycles",
    "linearise",
    "sweep",
]
