import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

from tts_core.base.errors import UserError
from tts_core.base.files import to_json, write_text
from tts_core.base.flags import Device, check_at_least, flag_values

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Flags:
    """Score a folder of outputs with ASR, and write score.json and report.html into it."""

    folder: Annotated[tyro.conf.Positional[Path], tyro.conf.arg(metavar="DIR")]
    """The --output-dir of tts-core synthesize, with results.jsonl and the WAV files."""
    asr: Annotated[str, tyro.conf.arg(metavar="MODEL")] = "openai/whisper-small"
    """The ASR model: a Whisper or CTC model in transformers format, by hub name or folder."""
    language: Annotated[str | None, tyro.conf.arg(metavar="CODE")] = None
    """The language code, such as en, zh or ru. By default, Whisper detects the language of each utterance."""
    speaker_model: Annotated[str | None, tyro.conf.arg(metavar="MODEL")] = None
    """An x-vector model in transformers format, to measure the speaker similarity of each output to its prompt."""
    spell_digits: bool = False
    """Read digits one by one in English: 6239 is six two three nine."""
    device: Device = "auto"
    batch_size: int = 8
    """The number of utterances that Whisper decodes together."""
    cache: bool = True
    """Cache the ASR transcripts of reference audio, such as the vocoded ground truth (the floor), in ~/.cache/tts-core
    or under $XDG_CACHE_HOME."""

    def __post_init__(self) -> None:
        check_at_least(self, 1, "batch_size")


def run(flags: Flags) -> None:
    from tts_core.base.devices import pick_device
    from tts_core.evaluate.outputs import read_outputs
    from tts_core.evaluate.recognizer import load_recognizer
    from tts_core.evaluate.report import write_report
    from tts_core.evaluate.score import details, score_outputs, summary, table
    from tts_core.evaluate.speaker import SpeakerModel
    from tts_core.evaluate.transcripts import open_cache

    listed = read_outputs(flags.folder)
    outputs = [output for output in listed if output.has_words or "original" in output.references]
    if not outputs:
        raise UserError(f"no text in {flags.folder / 'results.jsonl'} has any words: there is nothing to score")
    if len(outputs) < len(listed):
        log.warning("%d of %d texts have no words, and are left out", len(listed) - len(outputs), len(listed))
    if flags.speaker_model and not any(output.prompt for output in outputs):
        log.warning("no output in %s has a prompt, so there is no speaker similarity", flags.folder)

    device = pick_device(flags.device)
    recognizer = cache = None
    if any(output.has_words for output in outputs):
        log.info("Loading %s", flags.asr)
        recognizer = load_recognizer(flags.asr, flags.language, device, flags.batch_size)
        if flags.cache and any(output.references for output in outputs):
            cache = open_cache(recognizer)
    speaker_model = SpeakerModel(flags.speaker_model, device) if flags.speaker_model else None
    scores = score_outputs(outputs, recognizer, speaker_model, flags.language, flags.spell_digits, cache)

    overview = {**summary(scores), "settings": flag_values(flags) | {"device": str(device)}}
    write_text(flags.folder / "score.json", to_json({**overview, "utterances": [details(score) for score in scores]}))
    print(_printable(table(overview), overview))
    print(f"report: {write_report(flags.folder, scores, overview)}")


def _printable(rows: list[list[str]], overview: Mapping[str, Any]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["   ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) for name, *cells in rows]
    if overview["speaker_similarity"] is not None:
        pairs = overview["num_speaker_pairs"]
        lines.append(f"speaker similarity: {overview['speaker_similarity']:.3f} over {pairs} pairs")
    lines.append(", ".join(f"{count} {status}" for status, count in overview["counts"].items() if count))
    return "\n".join(lines)
