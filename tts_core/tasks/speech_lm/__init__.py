"""Training a causal language model to generate semantic tokens."""
