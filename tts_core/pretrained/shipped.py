"""The base voice that ships inside the package. It speaks when no model is named, and new voices start from it."""

from pathlib import Path

BASE = Path(__file__).with_name("base_voice")
