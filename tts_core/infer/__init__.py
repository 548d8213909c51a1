"""The one inference loop."""
