"""Scoring saliency maps, and the reports on their scores. Nothing here imports torch or OpenMMLab."""
