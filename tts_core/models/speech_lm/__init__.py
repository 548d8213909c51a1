"""A causal language model that writes semantic tokens: its prompt, its sampler and its decoding loop."""
