"""Teacher features that a user already has, listed as upstream lists them: `audio<TAB>feature.npy`."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from lhotse.array import Array
from lhotse.cut import Cut

from tts_core.data.teacher import with_teacher
from tts_core.errors import UserError, first_line
from tts_core.files import read_text


class _Row(NamedTuple):
    audio: Path
    features: Path
    place: str


class FeatureLists:
    """The files stay where they are. Relative paths start at their list's folder, or else at the current one."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._rows: dict[str, list[_Row]] = defaultdict(list)
        for path in paths:
            for number, line in enumerate(read_text(path).split("\n"), start=1):
                cells, place = [cell.strip() for cell in line.split("\t") if cell.strip()], f"{path}, line {number}"
                if len(cells) == 2:
                    audio, features = (_located(cell, path.parent) for cell in cells)
                    self._rows[audio.stem].append(_Row(audio, features, place))
                elif cells:
                    raise UserError(f"{place}: write an audio file, a tab, and its .npy file")

    def names(self, cut: Cut) -> bool:
        return bool(self._rows_of(cut))

    def attach(self, cut: Cut) -> Cut:
        if not self.names(cut):
            audio = cut.recording.sources[0].source
            raise UserError(f"no line of the feature lists names {audio}, the audio of cut {cut.id}: add one")
        row, *others = self._rows_of(cut)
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
        return with_teacher(cut, Array("numpy_files", str(row.features.parent), row.features.name, list(shape)))

    def _rows_of(self, cut: Cut) -> list[_Row]:
        """By the audio's path; or, since corpora get moved and converted, by its name alone."""
        if not cut.has_recording:
            raise UserError(f"cut {cut.id} has no recording")
        audio = Path(cut.recording.sources[0].source)
        namesakes = self._rows.get(audio.stem, [])
        exact = [row for row in namesakes if row.audio.resolve() == audio.resolve()]
        return list({row.features: row for row in exact or namesakes}.values())


def _located(name: str, folder: Path) -> Path:
    path = Path(name.replace("\\", "/")).expanduser()
    return (folder / path if (folder / path).exists() or not path.exists() else path).absolute()
