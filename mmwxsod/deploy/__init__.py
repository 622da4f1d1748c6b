"""A trained model as a function from pixels to probabilities: folding, the back ends, ONNX and INT8."""
