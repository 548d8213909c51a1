"""Recordings and transcripts, as people keep them, become a Lhotse cutset. Only `cuts` imports Lhotse."""
