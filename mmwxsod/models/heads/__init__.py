"""Heads. Each takes `(F1, ..., Fn, G)`: saliency features, finest first, then the weather embedding if any."""
