"""The synthesizers that the inference loop runs, one for each kind of model."""
