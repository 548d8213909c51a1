"""Training Vocos and BigVGAN."""
