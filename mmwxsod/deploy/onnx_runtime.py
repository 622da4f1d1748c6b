"""ONNX Runtime, which checks exported files. Import it from here only, so that it sends no usage event."""

import os
from unittest.mock import patch

import onnx

with patch.dict(os.environ, ORT_DISABLE_TELEMETRY="1"):  # It reads this once, on import.
    import onnxruntime


def session_of(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()  # in case the user's program imported it first
    return onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
