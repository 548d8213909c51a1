"""Cutting long recordings into sentences."""
