"""Importing users' recordings and transcripts as a Lhotse cutset. Only the `cuts` module imports Lhotse."""
