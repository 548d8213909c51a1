"""Lhotse manifests in, batches out."""
