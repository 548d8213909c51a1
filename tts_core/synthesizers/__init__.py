"""What the inference loop runs."""
