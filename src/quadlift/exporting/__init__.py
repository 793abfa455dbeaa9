"""Take a model elsewhere: all of it as ONNX, or its operators as .mat or .npz."""

from quadlift.exporting.files import Exported, export

__all__ = ["Exported", "export"]
