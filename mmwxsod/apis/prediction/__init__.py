"""Predicting on photos, folders and video. Only `predictor`, `batches` and `page` load torch."""
