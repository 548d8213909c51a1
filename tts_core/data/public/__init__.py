"""Public corpora: fetched if they are missing, read by Lhotse's recipes, and split."""
