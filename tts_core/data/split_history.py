"""Keeping each clip in its split once a model has trained on that split, whatever is then corrected, added or removed.

The history lists the clips with their splits. It lies beside the folder of the manifests, so that it outlasts them.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tts_core.base.errors import UserError
from tts_core.base.files import read_text, write_text
from tts_core.data.manifests import SPLITS, Manifest, Summary, manifest_path
from tts_core.data.splits import completed, text_key

_UNTRAINED = ".untrained-split"
"""Marks a split that may still change, and holds the lines that training will add to the history.

Without it, a split is taken to have been trained on, as an older one may be."""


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


def history_path(folder: Path) -> Path:
    return (folder := folder.resolve()).with_name(f"{folder.name}.history.jsonl")


def how_to_split_anew(folder: Path) -> str:
    return f"delete {folder} and {history_path(folder).name} beside it"


def start_split(folder: Path, splits: Mapping[str, Iterable[Summary]]) -> None:
    """Call it before writing the manifests of a new split. A large corpus may give only its held-out cuts."""
    write_text(folder / _UNTRAINED, _lines((Clip.of(cut), split) for split, own in splits.items() for cut in own))


def note_training(manifest_dir: Path) -> None:
    """Fixes the split that these manifests came from, which is in their folder or in one beside it."""
    for mark in manifest_dir.resolve().parent.glob(f"*/{_UNTRAINED}"):
        history = history_path(mark.parent)
        with suppress(OSError, UserError):  # the data may be read-only
            write_text(history, (read_text(history) if history.exists() else "") + read_text(mark))
        with suppress(OSError):
            mark.unlink()


def kept_held_out(folder: Path) -> dict[Clip, str]:
    """Returns the held-out clips of a split that a model has trained on, without reading its training cuts."""
    held_out = {clip: split for clip, split in _history(folder, ("test", "valid")).items() if split != "train"}
    if held_out and not history_path(folder).exists():
        write_text(history_path(folder), _lines(held_out.items()))
    return held_out


def keep_split(cuts: Sequence[Summary], folder: Path, seed: int) -> KeptSplit | None:
    """Returns the cuts in the splits that they had, with new ones in train, and adds those to the history.

    Returns None if no model has trained on the folder's split, or if that is of another corpus altogether.
    """
    if not (history := _history(folder, SPLITS[::-1])):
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
        raise UserError(f"only held-out recordings are left: bring more, or {how_to_split_anew(folder)}")
    present = ((clips[index], split) for split, indices in kept.splits.items() for index in indices)
    write_text(history_path(folder), _lines([*unmatched.items(), *present]))
    (folder / _UNTRAINED).unlink(missing_ok=True)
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


def _lines(clips: Iterable[tuple[Clip, str]]) -> str:
    """The training clips come last, since the last line for a clip counts, and one may also serve for validation."""
    return "".join(
        json.dumps([split, *clip]) + "\n" for clip, split in sorted(clips, key=lambda each: each[1] == "train")
    )


def _history(folder: Path, splits: Sequence[str]) -> dict[Clip, str]:
    """Returns the split of every clip so far. Manifests from before histories were kept are their own."""
    if (path := history_path(folder)).exists():
        try:
            rows = map(json.loads, filter(str.strip, read_text(path).split("\n")))
            return {Clip(*clip): SPLITS[SPLITS.index(split)] for split, *clip in rows}
        except (ValueError, TypeError) as error:
            raise UserError(f"{path} is damaged: delete it") from error
    if (folder / _UNTRAINED).exists():
        return {}
    manifests = {split: path for split in splits if (path := manifest_path(folder, split)).exists()}
    return {Clip.of(cut): split for split, path in manifests.items() for cut, _ in Manifest(path).summaries()}
