"""The train, valid and test cuts of each corpus, from Lhotse's own preparation."""

import io
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

from lhotse import MonoCut, SupervisionSegment, recipes
from lhotse.cut import Cut
from lhotse.utils import fastcopy

from tts_core.base.errors import UserError, first_line
from tts_core.base.progress import with_progress
from tts_core.data.public.download import wenet_folders
from tts_core.data.splits import shuffled, split_cuts

Splits = dict[str, list[Cut]]
_MAX_BYTES_PER_S = 60  # four times the pace of speech. Training stops at a cut with more tokens than frames.
_HELD_OUT_S = (1.0, 20.0)

log = logging.getLogger(__name__)


def ljspeech_splits(corpus_dir: Path, num_valid: int, num_test: int) -> Splits:
    with _reading(corpus_dir):
        manifests = recipes.prepare_ljspeech(corpus_dir)
    return split_cuts(_cuts(manifests, lambda row: row.normalized_text), num_valid, num_test)


def libritts_splits(corpus_dir: Path, parts: Mapping[str, Sequence[str]], num_valid: int, num_test: int) -> Splits:
    """Returns the cuts of each split. `parts` maps a split to its official LibriTTS parts."""
    splits = {
        split: shuffled(cut for part in names for cut in _libritts_part(corpus_dir, part))
        for split, names in parts.items()
    }
    for split, size in (("valid", num_valid), ("test", num_test)):
        splits[split] = [cut for cut in splits[split] if _HELD_OUT_S[0] <= cut.duration <= _HELD_OUT_S[1]][:size]
    return splits


def wenetspeech4tts_splits(corpus_dir: Path, subset: str, num_valid: int, num_test: int) -> Splits:
    for folder in wenet_folders(corpus_dir, subset):
        _check_folder(corpus_dir / folder)  # Lhotse would warn of each file, and go on without it
    with _reading(corpus_dir):
        manifests = recipes.prepare_wenetspeech4tts(corpus_dir, subset)[subset]
    return split_cuts(with_progress(_cuts(manifests), None, "cuts", subset), num_valid, num_test)


def _libritts_part(corpus_dir: Path, part: str) -> Iterator[Cut]:
    _check_folder(corpus_dir / part)
    speakers = sorted({path.parents[1].name for path in (corpus_dir / part).glob("*/*/*.trans.tsv")})
    if not speakers:
        raise UserError(f"{corpus_dir / part} has no SPEAKER/CHAPTER/*.trans.tsv: remove it, and run ./prepare.sh")
    # Prepare one speaker at a time, since Lhotse's time is quadratic in the number of utterances.
    for speaker in with_progress(speakers, len(speakers), "speakers", part):
        # Lhotse shows three progress bars per call.
        with _reading(corpus_dir / part / speaker), redirect_stderr(io.StringIO()):
            [manifests] = recipes.prepare_libritts(corpus_dir, [f"{part}/{speaker}"]).values()
        yield from _cuts(manifests)


def _cuts(
    manifests: Mapping[str, Any], text_of: Callable[[SupervisionSegment], str] = lambda row: row.text
) -> Iterator[Cut]:
    """Yields one cut for each utterance, under the corpus's own id."""
    recordings = {recording.id: recording for recording in manifests["recordings"]}
    for row in manifests["supervisions"]:
        recording, text = recordings[row.recording_id], text_of(row).strip()
        if any(map(str.isalnum, text)) and len(text.encode()) <= _MAX_BYTES_PER_S * recording.duration:
            supervision = fastcopy(row, text=text, custom=None)
            yield MonoCut(row.id, 0.0, recording.duration, 0, [supervision], recording=recording)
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
