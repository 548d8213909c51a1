"""The blind listening test: one page that holds its audio, so that it can be sent to listeners."""

import base64
import hashlib
import io
import logging
import os
import random
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import soundfile
from torch import Tensor

from tts_core.audio.activity import speech_level, speech_range
from tts_core.audio.io import read_audio
from tts_core.audio.resampling import resample
from tts_core.base.errors import UserError
from tts_core.base.files import file_digest
from tts_core.evaluate.outputs import Output, read_outputs
from tts_core.evaluate.pages import write_page
from tts_core.evaluate.preferences import MIN_SENTENCES, Z

TITLE = "Blind listening test"
MAX_PAIRS = 200
MAX_CLIP_S = 30
_LEVEL = 0.05  # RMS of the speech, which leaves room for its peaks

log = logging.getLogger(__name__)


def write_blind_test(path: Path, folders: Sequence[Path], num_pairs: int) -> int:
    """Pairs each folder with the first, on up to `num_pairs` sentences. Returns the number of pairs in all."""
    if num_pairs * (len(folders) - 1) > MAX_PAIRS:
        raise UserError(f"a test may have {MAX_PAIRS} pairs in all: lower --num-pairs, or name fewer folders")
    baseline, *others = (
        {(each.id, each.text): each for each in read_outputs(folder) if _fits(each)} for folder in folders
    )
    pairs = []
    for number, other in enumerate(others, start=1):
        shared = sorted(baseline.keys() & other.keys())
        random.Random(0).shuffle(shared)
        differing = (key for key in shared if file_digest(_audio(baseline[key])) != file_digest(_audio(other[key])))
        chosen = list(islice(differing, num_pairs))
        if not chosen:
            cause = "the same audio" if shared else f"no sentence of up to {MAX_CLIP_S} s in common"
            raise UserError(f"{folders[0]} and {folders[number]} have {cause}: synthesize one --input in two ways")
        if len(chosen) < MIN_SENTENCES:
            log.warning(
                "%s has %d pairs, and it takes %d to name a winner", folders[number], len(chosen), MIN_SENTENCES
            )
        pairs += [_pair(number, baseline[key], other[key]) for key in chosen]
    test = {"id": hashlib.sha256(repr(pairs).encode()).hexdigest()[:16], "runs": _names(folders), "pairs": pairs}
    write_page(path, "blind.html", title=TITLE, test=test, z=Z)
    return len(pairs)


def _fits(output: Output) -> bool:
    if output.audio is None:
        return False
    try:
        return soundfile.info(output.audio).duration <= MAX_CLIP_S
    except soundfile.LibsndfileError as error:
        raise UserError(f"cannot read {output.audio}: run the inference again") from error


def _audio(output: Output) -> Path:
    assert output.audio
    return output.audio


def _pair(run: int, baseline: Output, other: Output) -> dict[str, Any]:
    """Listeners prefer the louder of two clips, so both get one level."""
    rate = max(soundfile.info(_audio(each)).samplerate for each in (baseline, other))
    clips = [read_audio(_audio(each), rate, resample=resample) for each in (baseline, other)]
    clips = [clip * _LEVEL / max(speech_level(clip[speech_range(clip, rate)], rate), 1e-4) for clip in clips]
    peak = max(1.0, *(float(clip.abs().max()) for clip in clips))
    return {
        "run": run,
        "id": baseline.id,
        "text": baseline.text,
        "audio": [_data_url(clip / peak, rate) for clip in clips],
    }


def _data_url(audio: Tensor, sample_rate: int) -> str:
    soundfile.write(file := io.BytesIO(), audio.numpy(), sample_rate, "PCM_16", format="FLAC")
    return f"data:audio/flac;base64,{base64.b64encode(file.getvalue()).decode()}"


def _names(folders: Sequence[Path]) -> list[str]:
    """Leaves out the start that the paths share, which would tell listeners of the user's home folder."""
    paths = [folder.resolve() for folder in folders]
    return [str(path.relative_to(os.path.commonpath([each.parent for each in paths]))) for path in paths]
