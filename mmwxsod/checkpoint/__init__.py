"""Stored models: their two forms, loading them, publishing them, and importing other people's."""
