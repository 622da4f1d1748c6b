"""Building blocks. One with a `fused()` method returns its faster, inference-only equal from it."""
