"""The studio: a page that leads from a microphone to a voice, by way of the custom recipe."""
