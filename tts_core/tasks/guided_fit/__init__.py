"""Training the small vocoder that a voice carries in its bundle."""
