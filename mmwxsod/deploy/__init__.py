"""A trained model as a function from pixels to probabilities: folding and ONNX."""
