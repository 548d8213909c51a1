"""What each kind of model stores in its bundle beside its weights."""
