"""Telling what tts-core wrote from a user's recordings, since a recipe may lie in their folder."""

import re
from collections.abc import Sequence

_RECIPE = {"prepare.sh", "run.sh", "train.py"}
_MARKS = (
    _RECIPE,
    {"config.json", "model.safetensors"},  # a bundle
    {"tokens.txt", "text.json"},  # a vocabulary
    {".journal"},  # synthetic speech, and copies of the recordings that it is compared with
)
_CHECKPOINT = re.compile(r"(checkpoint|epoch)-\d+\.pt")


def is_our_folder(folders: Sequence[str], names: Sequence[str]) -> bool:
    """Returns whether a folder with this content is a recipe, or what one has made."""
    content = {*folders, *names}
    return any(marks <= content for marks in _MARKS) or any(map(_CHECKPOINT.fullmatch, names))


def without_our_files(names: list[str], is_data_dir: bool) -> list[str]:
    """Leaves out the files of a recipe that look like transcripts, and speech synthesized in its own folder."""
    ours = {"options.txt"} if is_data_dir else set()
    if "cuts_train.jsonl.gz" in names:
        ours.add("suspects.tsv")
    if _RECIPE.issubset(names):
        stems = {"out", *(name.removesuffix(".words.json") for name in names if name.endswith(".words.json"))}
        ours |= {name for name in names if name.removesuffix(".json").rpartition(".")[0] in stems}
    return [name for name in names if name not in ours]
