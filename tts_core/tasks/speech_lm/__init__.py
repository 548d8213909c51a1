"""Training a causal language model to write semantic tokens."""
