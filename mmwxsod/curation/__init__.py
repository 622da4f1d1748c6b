"""Datasets on disk: downloading, unpacking and auditing them, and finding photos that repeat."""
