"""How a manifest says which of its cuts were cleaned."""

from collections import Counter
from pathlib import Path

from tts_core.data.manifests import read_cuts

CLEANED = "cleaned"
"""The custom field of a cut that was changed: ROOM or LEVEL."""
ROOM, LEVEL = "room", "level"


def count_treatments(manifest: Path) -> Counter[str | None]:
    """Returns the number of cuts that had each treatment, with None for those that had none."""
    return Counter(cut.get("custom", {}).get(CLEANED) for cut in read_cuts(manifest).entries())


def is_mostly_from_rooms(manifest: Path) -> bool:
    counts = count_treatments(manifest)
    return 2 * counts[ROOM] > counts.total()
