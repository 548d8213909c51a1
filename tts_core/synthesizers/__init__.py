"""The models that the speaking pipeline runs, one for each kind."""
