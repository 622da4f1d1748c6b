"""From a coarse map to an alpha matte at the photo's own size."""
