"""Scores and the listening report."""
