"""Precomputed teacher features, listed in SpeechTokenizer's format: `audio<TAB>feature.npy`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from lhotse.array import Array
from lhotse.cut import Cut

from tts_core.base.errors import UserError, first_line
from tts_core.base.files import read_text
from tts_core.data.teacher import with_teacher


class _Row(NamedTuple):
    audio: Path
    features: Path
    place: str


class FeatureLists:
    """Attaches listed feature files to cuts, without copying them.

    A relative path is resolved against its list's folder, or else against the current one.
    """

    def __init__(self, paths: Sequence[Path], cuts: Iterable[Cut]) -> None:
        """Matches each line to the audio with the longest common path ending, since corpora get moved or converted."""
        by_ending = defaultdict(set)
        for audio in map(_audio_of, cuts):
            for ending in _endings(audio):
                by_ending[ending].add(audio)
        self._rows: dict[Path, list[tuple[int, _Row]]] = defaultdict(list)
        for row in (row for path in paths for row in _read_rows(path)):
            if ending := next((each for each in _endings(row.audio) if each in by_ending), ()):
                audio, *others = {row.audio} & by_ending[ending] or sorted(by_ending[ending])
                if others:
                    raise UserError(f"{row.place} fits both {audio} and {others[0]}: give more of the audio's path")
                self._rows[audio].append((len(ending), row))

    def names(self, cut: Cut) -> bool:
        return _audio_of(cut) in self._rows

    def attach(self, cut: Cut) -> Cut:
        if not self.names(cut):
            raise UserError(f"no line of the feature lists names {_audio_of(cut)}, the audio of cut {cut.id}: add one")
        rows = self._rows[_audio_of(cut)]
        closest = max(length for length, _ in rows)
        row, *others = {row.features: row for length, row in rows if length == closest}.values()
        if others:
            raise UserError(f"{row.place} and {others[0].place} both fit cut {cut.id}: keep one, or give full paths")
        try:
            stored = np.load(row.features, mmap_mode="r")  # reads only the header
            shape, kind = stored.shape, stored.dtype.kind
        except (OSError, ValueError, EOFError, AttributeError) as error:
            raise UserError(f"{row.place}: cannot read the .npy file of cut {cut.id}: {first_line(error)}") from error
        if kind != "f" or len(shape) < 2 or shape[:-2] not in ((), (1,)):
            raise UserError(
                f"{row.place}: the features of cut {cut.id} are {stored.dtype} of shape {list(shape)}, "
                "and must be floats of shape [frames, width] or [1, frames, width]"
            )
        array = Array("numpy_files", str(row.features.parent), row.features.name, list(shape))
        return with_teacher(cut, array, "listed files")


def _read_rows(path: Path) -> Iterator[_Row]:
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        cells, place = [cell.strip() for cell in line.split("\t") if cell.strip()], f"{path}, line {number}"
        if len(cells) == 2:
            yield _Row(_located(cells[0], path.parent).resolve(), _located(cells[1], path.parent), place)
        elif cells:
            raise UserError(f"{place}: write an audio file, a tab, and its .npy file")


def _audio_of(cut: Cut) -> Path:
    if not getattr(cut, "recording", None):
        raise UserError(f"cut {cut.id} has no recording of its own for a list to name")
    return Path(cut.recording.sources[0].source).resolve()


def _endings(audio: Path) -> list[tuple[str, ...]]:
    """Returns every ending of the path without its extension, longest first."""
    parts = (*audio.parent.parts, audio.stem)
    return [parts[start:] for start in range(len(parts))]


def _located(name: str, folder: Path) -> Path:
    path = Path(name.replace("\\", "/")).expanduser()
    return (folder / path if (folder / path).exists() or not path.exists() else path).absolute()
