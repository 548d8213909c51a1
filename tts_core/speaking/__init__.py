"""From a text to its speech, by one pipeline above all the models."""
