"""A trained English voice beside Piper's en_US-ljspeech-medium, on one thread: speed, quality, latency and size."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple

import torch
from torch import Tensor

import tts_core
from tts_core.base.errors import UserError, require, short_errors
from tts_core.base.files import read_text, to_json, write_text
from tts_core.base.flags import check_at_least, parse_flags
from tts_core.data.digits import load_piper_voice, voice_files
from tts_core.evaluate.quality import QualityModel

Speak = Callable[[str], Iterable[tuple[Tensor, int]]]
"""Yields the pieces of a text's audio, each with its sample rate."""
_SENTENCES_A_PARAGRAPH = 3


@dataclass(frozen=True)
class Flags:
    """Print a Markdown table. The voices take turns, sentence by sentence, so that other work slows them alike."""

    model: str
    """The bundle, which is streamed, and whose quality the ONNX file is held against."""
    onnx: Path
    """The output of tts-core export-onnx, which Piper's runtime loads."""
    sentences: Path = Path(__file__).parents[2] / "egs/asterisk_en/TTS/f5_tts/local/everyday_test.txt"
    """A sentence a line."""
    max_sentences: int | None = None
    quality: bool = True
    """Also predict the quality with Distill-MOS, which takes most of the time."""
    json: Path | None = None
    """Also write the rows to this file."""

    def __post_init__(self) -> None:
        check_at_least(self, 1, "max_sentences")


class Timed(NamedTuple):
    audio: Tensor
    sample_rate: int
    wall_s: float
    cpu_s: float


def main(flags: Flags) -> None:
    torch.set_num_threads(1)
    sentences = [line for line in read_text(flags.sentences).splitlines() if line.strip()][: flags.max_sentences]
    if not sentences:
        raise UserError(f"{flags.sentences} has no sentence")
    if not flags.onnx.is_file():
        raise UserError(f"{flags.onnx} does not exist: make it with tts-core export-onnx")
    peer_files, voice = voice_files("ljspeech"), tts_core.load(flags.model, device="cpu")
    speakers: dict[str, Speak] = {
        "ours, in Piper": _in_piper(load_piper_voice(flags.onnx, flags.onnx.with_suffix(".onnx.json"))),
        "ours, voice.stream": lambda text: ((piece.audio, piece.sample_rate) for piece in voice.stream(text)),
        "Piper's voice": _in_piper(load_piper_voice(*peer_files)),
    }
    starts = range(0, len(sentences), _SENTENCES_A_PARAGRAPH)
    paragraphs = [" ".join(sentences[start : start + _SENTENCES_A_PARAGRAPH]) for start in starts]
    _take_turns(speakers, sentences[:2])  # the warm-up
    whole, first = _take_turns(speakers, sentences), _take_turns(speakers, paragraphs, only_first=True)

    def speech_s(runs: Sequence[Timed]) -> float:
        return sum(len(run.audio) / run.sample_rate for run in runs)

    rows: dict[str, list[float | None]] = {
        "real-time factor": [sum(run.wall_s for run in runs) / speech_s(runs) for runs in whole],
        "real-time factor, in CPU time": [sum(run.cpu_s for run in runs) / speech_s(runs) for runs in whole],
        "median seconds to first audio": [median(run.wall_s for run in runs) for runs in first],
        "median seconds to first audio, in CPU time": [median(run.cpu_s for run in runs) for runs in first],
        "ONNX file, MB": [flags.onnx.stat().st_size / 1e6, None, peer_files[0].stat().st_size / 1e6],
    }
    if flags.quality:
        require("distillmos", "score")
        quality = QualityModel("cpu")
        rows["Distill-MOS"] = [fmean(quality(run.audio, run.sample_rate) for run in runs) for runs in whole]
    print(f"{len(sentences)} sentences, one thread\n\n| | {' | '.join(speakers)} |\n{'|---' * (len(speakers) + 1)}|")
    for name, values in rows.items():
        print(f"| {name} | {' | '.join('' if value is None else f'{value:.3g}' for value in values)} |")
    if flags.json:
        write_text(flags.json, to_json({name: dict(zip(speakers, row, strict=True)) for name, row in rows.items()}))


def _in_piper(voice: Any) -> Speak:
    return lambda text: (
        (torch.from_numpy(each.audio_float_array), each.sample_rate) for each in voice.synthesize(text)
    )


def _take_turns(speakers: Mapping[str, Speak], texts: Sequence[str], only_first: bool = False) -> list[Sequence[Timed]]:
    """Returns each speaker's runs."""
    return list(zip(*([_timed(speak, text, only_first) for speak in speakers.values()] for text in texts), strict=True))


def _timed(speak: Speak, text: str, only_first: bool) -> Timed:
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    pieces = [next(iter(speak(text)))] if only_first else list(speak(text))
    wall_s, cpu_s = time.perf_counter() - wall_s, time.process_time() - cpu_s
    return Timed(torch.cat([audio for audio, _ in pieces]), pieces[0][1], wall_s, cpu_s)


if __name__ == "__main__":
    with short_errors():
        main(parse_flags(Flags))
