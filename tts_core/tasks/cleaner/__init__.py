"""Taking noise and echo out of a corpus, and training the network that does it."""
