"""The fast path for inference: folded weights, half precision and CUDA graphs. Testing and prediction share it."""
