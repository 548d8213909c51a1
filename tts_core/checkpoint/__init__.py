"""Storing checkpoints and bundles, and averaging weights. Nothing here knows a particular model."""
