"""Train and run text-to-speech models."""
