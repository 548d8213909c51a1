"""The train, valid and test cuts of each corpus, as Lhotse's own recipes make them.

The large corpora are read in pieces, which a killed command keeps, and are never in memory as a whole.
"""

import io
import logging
import math
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from lhotse import MonoCut, Recording, SupervisionSegment, recipes
from lhotse.cut import Cut
from lhotse.utils import fastcopy

from tts_core.base.errors import UserError, first_line
from tts_core.data.jobs import in_pieces, make_files, unfinished_work
from tts_core.data.large_splits import write_shuffled, write_splits
from tts_core.data.manifests import Manifest, manifest_path, write_cuts
from tts_core.data.public.download import wenet_folders, wenet_recordings
from tts_core.data.public.stamps import stamp
from tts_core.data.splits import shuffled
from tts_core.runtime.progress import with_progress

_MAX_BYTES_PER_S = 60  # four times the pace of speech. Training leaves out a cut with more tokens than frames.
_HELD_OUT_S = (1.0, 20.0)
_PIECE_CUTS = 5000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Preparation:
    """Writes a corpus's three manifests to `output_dir`."""

    corpus_dir: Path
    output_dir: Path
    num_valid: int
    num_test: int
    num_jobs: int = 1

    def ljspeech(self) -> None:
        with self._read_in_pieces(_ljspeech_cuts, [("", [self.corpus_dir])], 1) as (pieces, scratch):
            write_splits(pieces, self.output_dir, self.num_valid, self.num_test, scratch)

    def libritts(self, parts: Mapping[str, Sequence[str]]) -> None:
        """`parts` maps a split to its official LibriTTS parts."""
        speakers = {split: list(_libritts_speakers(self.corpus_dir, names)) for split, names in parts.items()}
        held_out = {}
        for split, size in (("valid", self.num_valid), ("test", self.num_test)):
            cuts = shuffled(cut for speaker in speakers[split] for cut in _libritts_cuts(self.corpus_dir, speaker))
            held_out[split] = [cut for cut in cuts if _HELD_OUT_S[0] <= cut.duration <= _HELD_OUT_S[1]][:size]
        folders = [(speaker, [self.corpus_dir / speaker]) for speaker in speakers["train"]]
        with self._read_in_pieces(_libritts_cuts, folders, len(folders)) as (pieces, scratch):
            rows = (row for piece in pieces for row in piece.summaries())
            write_shuffled(manifest_path(self.output_dir, "train"), ((cut.id, line) for cut, line in rows), scratch)
        for split, own in held_out.items():
            write_cuts(manifest_path(self.output_dir, split), own)

    def wenetspeech4tts(self, subset: str) -> None:
        for folder in wenet_folders(self.corpus_dir, subset):
            _check_folder(self.corpus_dir / folder)  # or each of its files would be left out with a warning
        recordings = partial(wenet_recordings, self.corpus_dir, subset)
        count = math.ceil(sum(1 for _ in recordings()) / _PIECE_CUTS)
        parts = (
            (part, [file for _, place in part for file in _wenet_files(self.corpus_dir, place)])
            for part in in_pieces(recordings(), _PIECE_CUTS)
        )
        with self._read_in_pieces(_wenet_cuts, parts, count) as (pieces, scratch):
            write_splits(pieces, self.output_dir, self.num_valid, self.num_test, scratch)

    @contextmanager
    def _read_in_pieces(
        self, read: Callable[[Path, Any], Iterable[Cut]], pieces: Iterable[tuple[Any, list[Path]]], count: int
    ) -> Iterator[tuple[list[Manifest], Path]]:
        """Yields a manifest of each piece, and the scratch folder that holds them.

        A piece comes with the files that it reads, so that a killed command's manifest is kept only while they are.
        """
        with unfinished_work(self.output_dir / ".partial-pieces") as folder:
            write = partial(_write_piece, read, self.corpus_dir)
            stamped = ((piece, stamp(files)) for piece, files in pieces)
            paths = make_files(write, stamped, str(self.corpus_dir), folder, self.num_jobs)
            yield list(map(Manifest, with_progress(paths, count, "pieces", self.corpus_dir.name))), folder


def _write_piece(
    read: Callable[[Path, Any], Iterable[Cut]], corpus_dir: Path, stamped: tuple[Any, str], path: Path
) -> None:
    write_cuts(path, read(corpus_dir, stamped[0]))


def _ljspeech_cuts(corpus_dir: Path, _: str) -> Iterator[Cut]:
    with _reading(corpus_dir):
        manifests = recipes.prepare_ljspeech(corpus_dir)
    return _cuts(manifests, lambda row: row.normalized_text)


def _libritts_speakers(corpus_dir: Path, parts: Sequence[str]) -> Iterator[str]:
    """Yields PART/SPEAKER. Each is prepared alone, since Lhotse's time is quadratic in the number of utterances."""
    for part in parts:
        _check_folder(corpus_dir / part)
        speakers = sorted({path.parents[1].name for path in (corpus_dir / part).glob("*/*/*.trans.tsv")})
        if not speakers:
            raise UserError(f"{corpus_dir / part} has no SPEAKER/CHAPTER/*.trans.tsv: remove it, and run ./prepare.sh")
        yield from (f"{part}/{speaker}" for speaker in speakers)


def _libritts_cuts(corpus_dir: Path, speaker: str) -> Iterator[Cut]:
    with _reading(corpus_dir / speaker), redirect_stderr(io.StringIO()):  # Lhotse shows three progress bars per call
        [manifests] = recipes.prepare_libritts(corpus_dir, [speaker]).values()
    return _cuts(manifests)


def _wenet_files(corpus_dir: Path, place: str) -> tuple[Path, Path]:
    wav = corpus_dir / place
    return wav, wav.parents[1] / "txts" / f"{wav.stem}.txt"


def _wenet_cuts(corpus_dir: Path, recordings: Sequence[tuple[str, str]]) -> Iterator[Cut]:
    """Lhotse's recipe reads only a whole subset. A transcript is on the first line of txts/ID.txt, after a tab."""
    for name, place in recordings:
        wav, txt = _wenet_files(corpus_dir, place)
        if missing := [path for path in (wav, txt) if not path.is_file()]:
            log.warning("%s is left out: %s does not exist", name, missing[0])
            continue
        try:
            recording = Recording.from_file(wav, name)
            text = txt.read_text(encoding="utf-8").partition("\n")[0].split("\t")[1]
        except Exception as error:  # each of Lhotse's audio back ends raises its own exception type
            raise UserError(f"cannot read {wav} or {txt} ({first_line(error)}): delete both to leave it out") from error
        row = SupervisionSegment(name, name, 0.0, recording.duration, 0, text, "Chinese")
        yield from _cuts({"recordings": [recording], "supervisions": [row]})


def _cuts(
    manifests: Mapping[str, Any], text_of: Callable[[SupervisionSegment], str] = lambda row: row.text
) -> Iterator[Cut]:
    """Yields one cut for each utterance, under the corpus's own id. A checksum shows later steps other audio."""
    recordings = {recording.id: recording for recording in manifests["recordings"]}
    for row in manifests["supervisions"]:
        recording, text = recordings[row.recording_id], text_of(row).strip()
        if any(map(str.isalnum, text)) and len(text.encode()) <= _MAX_BYTES_PER_S * recording.duration:
            supervision = fastcopy(row, text=text, custom=None)
            custom = {"audio_crc32": f"{zlib.crc32(Path(recording.sources[0].source).read_bytes()):08x}"}
            yield MonoCut(row.id, 0.0, recording.duration, 0, [supervision], recording=recording, custom=custom)
        else:
            log.warning("%s is left out: its transcript has no words, or too many for its audio", row.id)


def _check_folder(folder: Path) -> None:
    if not folder.is_dir():
        raise UserError(f"{folder} does not exist: run ./prepare.sh --stage 0, or check --dl-dir")


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    _check_folder(folder)
    try:
        yield
    except Exception as error:  # Lhotse's recipes raise many exception types on malformed files
        raise UserError(f"Lhotse cannot read {folder} ({first_line(error)}): unpack the corpus again") from error
