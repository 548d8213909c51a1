"""Training the aligner, and force-aligning a corpus with it."""
