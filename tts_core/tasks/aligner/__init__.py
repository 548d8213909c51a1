"""Training the aligner, and timing a corpus with it."""
