"""What the training loop runs."""
