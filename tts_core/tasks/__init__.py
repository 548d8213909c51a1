"""The tasks that the training loop runs, one for each kind of model."""
