from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Literal

from tyro.conf import Positional, arg

from tts_core.base.errors import UserError
from tts_core.base.files import to_json, write_text
from tts_core.base.flags import Device, flag_values

if TYPE_CHECKING:
    from tts_core.infer.request import Request

RESULT = "benchmark.json"


@dataclass(frozen=True, kw_only=True)
class Flags:
    """Score the speech of a Seed-TTS or LibriSpeech-PC list by the papers' rules, into DIR/benchmark.json."""

    folder: Annotated[Positional[Path], arg(metavar="DIR")]
    """A folder with ID.wav for each line of the list, from any system."""
    input: Path
    """The test list."""
    audio_dir: Path | None = None
    """The base folder for the list's audio, such as LibriSpeech/test-clean. By default, the folder of --input."""
    rules: Literal["f5-tts", "seed-tts"] = "f5-tts"
    """Whose script to follow. F5-TTS's decodes with 5 beams. Seed-TTS's decodes greedily, and keeps apostrophes."""
    language: Literal["en", "zh"] | None = None
    """By default, zh if most texts have Chinese characters."""
    asr: Annotated[str, arg(metavar="MODEL")] = "openai/whisper-large-v3"
    """A Whisper model in transformers format, by hub name or folder."""
    transcripts: Path | None = None
    """Instead of --asr, a file with an id and its transcript on each line. For Chinese, the papers use Paraformer's."""
    speaker_model: Annotated[str | None, arg(metavar="FILE")] = None
    """UniSpeech's wavlm_large_finetune.pth. With it, the similarity to the prompt (SIM-o) is measured too."""
    device: Device = "auto"


def run(flags: Flags) -> None:
    from tts_core.evaluate.paper_wer import RULES, error_rate
    from tts_core.infer.request_files import read_requests

    requests = read_requests(flags.input, flags.audio_dir)
    files = [flags.folder / f"{request.id}.wav" for request in requests]
    _check_whole([file.name for file in files if not file.is_file()], flags.folder, len(files))
    is_chinese = fmean(any("\u4e00" <= char <= "\u9fff" for char in request.text) for request in requests) > 0.5
    language = flags.language or ("zh" if is_chinese else "en")
    similarities = _similarities(flags, requests, files)
    transcripts = _transcripts(flags, files, language)
    rates = [
        error_rate(request.text, transcript, language, RULES[flags.rules])
        for request, transcript in zip(requests, transcripts, strict=True)
    ]

    sims: Sequence[float | None] = similarities if similarities else [None for _ in files]
    rows = [
        {"id": request.id, "text": request.text, "transcript": transcript, "wer": rate, "sim": similarity}
        for request, transcript, rate, similarity in zip(requests, transcripts, rates, sims, strict=True)
    ]
    wer, sim = fmean(rates), fmean(similarities) if similarities else None
    settings = flag_values(flags) | {"language": language}
    write_text(flags.folder / RESULT, to_json({"wer": wer, "sim": sim, "settings": settings, "utterances": rows}))
    figures = f"WER {wer:.2%}" + ("" if sim is None else f", SIM-o {sim:.3f}")
    print(f"{figures}: means of {len(rows)} utterances, by the rules of {flags.rules}. See {flags.folder / RESULT}")
    if not flags.transcripts and (language == "zh" or flags.asr != Flags.asr):
        theirs = "Paraformer: give its --transcripts" if language == "zh" else Flags.asr
        print(f"This WER cannot be set beside the papers', whose recogniser is {theirs}.")


def _check_whole(missing: Sequence[str], place: Path, count: int) -> None:
    if missing:
        raise UserError(
            f"{place} lacks {len(missing)} of the list's {count} utterances, first {missing[0]}: "
            "add them, since the papers' figures are of the whole list"
        )


def _similarities(flags: Flags, requests: "Sequence[Request]", files: Sequence[Path]) -> list[float]:
    from torch import cosine_similarity

    from tts_core.pretrained.wavlm_ecapa import read_wavlm_ecapa
    from tts_core.runtime.devices import pick_device
    from tts_core.runtime.progress import with_progress

    if not flags.speaker_model:
        return []
    for request in requests:
        if not (isinstance(request.prompt_audio, Path) and request.prompt_audio.is_file()):
            raise UserError(f"the prompt of {request.id}, {request.prompt_audio}, is not a file: check --audio-dir")
    embed = cache(read_wavlm_ecapa(flags.speaker_model).to(pick_device(flags.device)).forward)
    pairs = with_progress(zip(requests, files, strict=True), len(files), "files", "Comparing voices")
    return [float(cosine_similarity(embed(file), embed(request.prompt_audio), dim=0)) for request, file in pairs]


def _transcripts(flags: Flags, files: Sequence[Path], language: str) -> list[str]:
    from tts_core.evaluate.paper_wer import RULES, PaperWhisper, read_transcripts
    from tts_core.runtime.devices import pick_device
    from tts_core.runtime.progress import with_progress

    if flags.transcripts:
        given = read_transcripts(flags.transcripts)
        _check_whole([file.stem for file in files if file.stem not in given], flags.transcripts, len(files))
        return [given[file.stem] for file in files]
    hear = PaperWhisper(flags.asr, language, RULES[flags.rules], pick_device(flags.device))
    return [hear(file) for file in with_progress(files, len(files), "files", "Recognising")]
