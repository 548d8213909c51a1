"""Semantic tokens: the networks that make them from speech, and the language models that write them."""
