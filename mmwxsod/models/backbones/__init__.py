"""Backbones: an image (B, 3, H, W) in, feature maps (B, C, h, w) out, finest first."""
