"""Exporting a voice as one ONNX graph, which Piper and sherpa-onnx load."""
