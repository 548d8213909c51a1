"""Find the audio file that a row names."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.data.corpus.outputs import is_our_folder, without_our_files
from tts_core.data.corpus.rows import AUDIO_SUFFIXES, VIDEO_SUFFIXES, Fault, has_audio_suffix

MAX_WALKED_FILES = 5_000_000
MAX_NAME_CHARS = 4096


def walk_files(root: Path, output_dir: Path) -> Iterator[Path]:
    """Yields the non-hidden files under `root` and outside `output_dir`, in a fixed order.

    Each symlinked folder is entered only once. What recipes have written there is passed over.
    """
    seen, count = {output_dir.resolve(), root.resolve()}, 0
    for parent, folders, names in os.walk(root, followlinks=True):
        if parent != os.fspath(root) and is_our_folder(folders, names):
            folders.clear()
            continue
        names = without_our_files(names, is_data_dir=Path(parent).resolve() == output_dir.resolve().parent)
        fresh = []
        for name in sorted(folders):
            if not name.startswith(".") and (real := Path(parent, name).resolve()) not in seen:
                seen.add(real)
                fresh.append(name)
        folders[:] = fresh
        count += len(names)
        if count > MAX_WALKED_FILES:
            raise UserError(f"{root} holds over {MAX_WALKED_FILES:,} files: name a smaller folder with --audio-dir")
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


class AudioFinder:
    """Finds audio files, first directly under each of `roots`. If that fails, it indexes the first root, once."""

    def __init__(self, roots: Sequence[Path], output_dir: Path, names: Iterable[str] = ()) -> None:
        """`names` are all those that the corpus lists, which show whether a file's name identifies it."""
        self._roots = [root.resolve() for root in roots if root.is_dir()]
        self._output_dir, self._names = output_dir, list(names)

    def find(self, name: str) -> Path | Fault:
        """Returns the absolute path for `name`, which may lack its extension or folders, or be another machine's."""
        missing = Fault("audio not found", f"looked under {self._roots[0]}; --audio-dir names another folder")
        path = Path(name.replace("\\", "/"))
        if len(name) > MAX_NAME_CHARS or not path.name:
            return missing
        if path.parts[0] == "~":
            path = path.expanduser()
        if found := self._direct(path):
            return found
        matches = self._index.get(name_key(path.as_posix()), [])
        # If the named folder exists, the file is missing, and a file of the same name elsewhere is another recording.
        # If the folder does not exist, the corpus may have moved, so the end of the path may still match.
        if not matches and not any(os.path.isdir(root / path.parent) for root in self._roots):  # noqa: PTH112
            for start in range(1, len(path.parts)):
                tail = Path(*path.parts[start:])
                if found := self._direct(tail):
                    return found
                may_search = len(tail.parts) > 1 or self._folders_are_idle
                if may_search and (matches := self._index.get(name_key(tail.as_posix()), [])):
                    break
        matches = [match for match in matches if match.suffix.lower() not in VIDEO_SUFFIXES] or matches
        if len(matches) > 1:
            return Fault("several audio files match", f"{matches[0]} and {matches[1]}: give the folder and extension")
        return matches[0] if matches else missing

    def _direct(self, path: Path) -> Path | None:
        suffixes = ("",) if has_audio_suffix(path.name) else (*AUDIO_SUFFIXES, "")
        for root in self._roots:
            base = root / path
            for suffix in suffixes:
                if os.path.isfile(f"{base}{suffix}"):  # noqa: PTH113  (Path.is_file raises on a name that is too long)
                    return base.parent.resolve() / f"{base.name}{suffix}"  # a linked file keeps its own name
        return None

    @cached_property
    def _folders_are_idle(self) -> bool:
        """Returns whether the listed folders only say where the files once were, as `anna/1` and `bob/1` do not."""
        paths = {Path(name_key(name).replace("\\", "/")) for name in self._names if name}
        relative = {path.parent for path in paths if path.parent.name and not re.match(r"[a-z]+:|/|~", str(path))}
        return len(relative) <= 1 and len({path.name for path in paths}) == len(paths)

    @cached_property
    def _index(self) -> dict[str, list[Path]]:
        """Returns an index from every ending of a path, with and without the extension, to the audio files."""
        index = defaultdict(list)
        root = self._roots[0]
        for path in walk_files(root, self._output_dir):
            if has_audio_suffix(path.name):
                folders, real = path.parts[len(root.parts) - 1 : -1], path.parent.resolve() / path.name
                for start in range(len(folders) + 1):
                    for name in (path.name, path.stem):
                        index[name_key("/".join((*folders[start:], name)))].append(real)
        return index


def name_key(path: str | Path) -> str:
    """Returns the path in NFC and case-folded, since Windows ignores case and macOS decomposes accented letters."""
    return unicodedata.normalize("NFC", str(path)).casefold()
