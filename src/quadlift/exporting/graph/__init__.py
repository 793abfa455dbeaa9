"""A whole forecast as an ONNX graph."""
