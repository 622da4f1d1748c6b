"""Necks: feature maps in, feature maps out, finest first."""
