"""Distilling F5 into few steps."""
