"""Seeds as pure functions of a position, so that resuming and resharding need no saved random state."""

import hashlib


def derive_seed(*parts: int | str) -> int:
    """Returns a 63-bit seed derived from `parts`. Unlike `hash`, it is the same in every process."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:8]) >> 1
