"""Keeping each clip in its split once a model has trained on that split, whatever is then corrected, added or removed.

The history is the three manifests themselves, and a list of the clips that are no longer in them.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tts_core.base.errors import UserError
from tts_core.base.files import read_text, write_text
from tts_core.data.manifests import SPLITS, Manifest, Summary, manifest_path
from tts_core.data.splits import completed, text_key

_UNTRAINED = ".untrained-split"
"""Marks a split that may still change. Without it, a split is taken to have been trained on, as an older one may be."""
_ABSENT = ".absent-clips.json"


class Clip(NamedTuple):
    """What a clip is recognised by. Any part may change: by renaming, by filtering, or by correcting."""

    id: str
    duration: float
    text: str
    audio: str | None

    @classmethod
    def of(cls, cut: Summary) -> "Clip":
        return cls(cut.id, round(cut.duration, 4), text_key(cut.text), cut.audio)


# The surest first. An id alone proves nothing, since another corpus may number its files alike.
_PROOFS: tuple[Callable[[Clip], Hashable], ...] = (
    lambda clip: clip,
    lambda clip: clip.audio and (clip.audio, clip.id),
    lambda clip: clip.audio,
    lambda clip: (clip.id, clip.text),
    lambda clip: (clip.text, clip.duration),
    lambda clip: (clip.id, clip.duration),
    lambda clip: clip.text,
)


class KeptSplit(NamedTuple):
    splits: dict[str, list[int]]
    twins: list[int]
    """The cuts that are in no split, since they have the transcript of a held-out one."""


def start_split(folder: Path) -> None:
    """Forgets the folder's history. Call it before writing the manifests of a new split."""
    write_text(folder / _UNTRAINED, "")
    (folder / _ABSENT).unlink(missing_ok=True)


def note_training(manifest_dir: Path) -> None:
    """Fixes the split that these manifests came from, which is in their folder or in one beside it."""
    with suppress(OSError):  # the data may be read-only
        for mark in manifest_dir.resolve().parent.glob(f"*/{_UNTRAINED}"):
            mark.unlink(missing_ok=True)


def keep_split(cuts: Sequence[Summary], folder: Path, seed: int) -> KeptSplit | None:
    """Returns the cuts in the splits that they had, with new ones in train, and records the clips that are gone.

    Returns None if no model has trained on the folder's split, or if that is of another corpus altogether.
    """
    if (folder / _UNTRAINED).exists() or not (history := _history(folder)):
        return None
    clips = list(map(Clip.of, cuts))
    unmatched, places = dict(history), dict[int, str]()
    for proof in _PROOFS:
        _match(clips, proof, unmatched, places)
    if not places:
        return None
    _match(clips, lambda clip: clip.id, unmatched, places)

    # An absent clip counts too, since it may come back.
    placed = [*unmatched.items(), *((clips[index], split) for index, split in places.items())]
    held_out_texts = {clip.text for clip, split in placed if split != "train"}
    kept = KeptSplit({split: [] for split in SPLITS}, [])
    for index, clip in enumerate(clips):
        split = places.get(index, "train")
        if split == "train" and clip.text in held_out_texts:
            kept.twins.append(index)
            unmatched.setdefault(clip, split)
        else:
            kept.splits[split].append(index)
    if not kept.splits["train"]:
        raise UserError(f"only held-out recordings are left: bring more, or delete {folder} to split them anew")
    write_text(folder / _ABSENT, json.dumps([[split, *clip] for clip, split in unmatched.items()]))
    return kept._replace(splits=completed(cuts, kept.splits, seed))


def _match(
    clips: Sequence[Clip], key: Callable[[Clip], Hashable], unmatched: dict[Clip, str], places: dict[int, str]
) -> None:
    """Gives each clip without a place the split of a former clip with the same key, which is then used up."""
    former = defaultdict(list)
    for clip in unmatched:
        former[key(clip)].append(clip)
    for index, clip in enumerate(clips):
        if index not in places and key(clip) and (candidates := former.get(key(clip))):
            places[index] = unmatched.pop(candidates.pop())


def _history(folder: Path) -> dict[Clip, str]:
    """Returns the split of every clip so far. One that serves both training and validation counts as train."""
    path = folder / _ABSENT
    try:
        history = {Clip(*clip): split for split, *clip in json.loads(read_text(path))} if path.exists() else {}
    except (ValueError, TypeError) as error:
        raise UserError(f"{path} is damaged: delete it") from error
    for split in reversed(SPLITS):
        if (manifest := manifest_path(folder, split)).exists():
            history |= {Clip.of(cut): split for cut, _ in Manifest(manifest).summaries()}
    return history
