"""Take a model elsewhere: to C, an FMU, ONNX, files of matrices, CasADi or python-control."""

from quadlift.exporting.files import Exported, export
from quadlift.exporting.libraries import CasadiSystem, to_casadi, to_control

__all__ = ["CasadiSystem", "Exported", "export", "to_casadi", "to_control"]
