"""Semantic tokens: their specification, the tokenizers that extract them from speech, and their storage in cuts."""
