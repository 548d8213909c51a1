"""Training Tacotron."""
