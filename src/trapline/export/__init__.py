"""ONNX graphs, accepted by running them."""
