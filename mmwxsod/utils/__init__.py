"""Plumbing: atomic files, locks, read-ahead, and finding images, pairs and splits."""
