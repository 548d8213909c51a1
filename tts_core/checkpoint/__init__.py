"""Checkpoints, averages and bundles on disk."""
