"""Semantic tokens: what they mean, the tokenizers that make them from speech, and their place in cuts."""
