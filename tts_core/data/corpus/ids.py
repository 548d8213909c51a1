"""Cut ids that are unique, and safe as file names on any system."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from os.path import commonpath
from pathlib import Path

from tts_core.base.files import MAX_ID_BYTES
from tts_core.data.corpus.rows import has_audio_suffix


def cut_ids(given: Sequence[str | None], paths: Sequence[Path]) -> list[str]:
    """Returns an id for each path: the `given` one, or else the file's name.

    If several files have the same name, their folders are prefixed to it.
    """
    names = [_safe(name or _stem(path)) for name, path in zip(given, paths, strict=True)]
    namesakes = defaultdict(list)
    for index, name in enumerate(names):
        if not given[index]:
            namesakes[name.casefold()].append(index)
    for group in (group for group in namesakes.values() if len(group) > 1):
        shared = commonpath([paths[index].parent for index in group])
        for index in group:
            names[index] = _safe("_".join([*paths[index].parent.relative_to(shared).parts, names[index]]))

    taken, uses = {name.casefold() for name in names}, Counter[str]()
    for index, name in enumerate(names):
        uses[name.casefold()] += 1
        if uses[name.casefold()] > 1:
            while (numbered := f"{name}-{uses[name.casefold()]}").casefold() in taken:
                uses[name.casefold()] += 1
            names[index] = numbered
            taken.add(numbered.casefold())
    return names


def _stem(path: Path) -> str:
    return path.stem if has_audio_suffix(path.name) else path.name


def _safe(name: str) -> str:
    printable = "".join(char if char.isprintable() else "_" for char in unicodedata.normalize("NFC", name))
    safe = re.sub(r'[\s/\\:*?"<>|]|^[.-]', "_", printable)
    return safe.encode()[: MAX_ID_BYTES - 10].decode(errors="ignore")  # with room for a number
