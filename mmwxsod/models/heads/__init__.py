"""Heads. Each takes the saliency features `(F1, ..., Fn)`, finest first, and G after them if it `takes_weather`."""
