import logging
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import tyro

from tts_core.base.errors import UserError
from tts_core.base.files import to_json, write_text
from tts_core.base.flags import Device, check_at_least, flag_values

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Flags:
    """Score a folder of outputs for errors, quality, voice and pitch, and write score.json and report.html into it."""

    folder: Annotated[tyro.conf.Positional[Path], tyro.conf.arg(metavar="DIR")]
    """The --output-dir of tts-core synthesize, with results.jsonl and the WAV files."""
    asr: Annotated[str, tyro.conf.arg(metavar="MODEL")] = "openai/whisper-small"
    """The ASR model: a Whisper or CTC model in transformers format, by hub name or folder."""
    language: Annotated[str | None, tyro.conf.arg(metavar="CODE")] = None
    """The language code, such as en, zh or ru, of the texts whose cuts have none. By default, Whisper detects it."""
    speaker_model: Annotated[str | None, tyro.conf.arg(metavar="MODEL")] = None
    """An x-vector model in transformers format, to measure speaker similarity with in place of Resemblyzer."""
    recordings: Annotated[Path | None, tyro.conf.arg(metavar="CUTS")] = None
    """A cutset of the speaker's recordings, of any sentences. The outputs' voice and pitch spread are compared with
    theirs. Of several speakers, the output's own is taken, or else the nearest."""
    spell_digits: bool = False
    """Read digits one by one in English: 6239 is six two three nine."""
    device: Device = "auto"
    batch_size: int = 8
    """The number of utterances that Whisper decodes together."""
    cache: bool = True
    """Cache the transcripts and measures of reference audio, such as the recordings and their vocoded copies (the
    floor), in ~/.cache/tts-core or under $XDG_CACHE_HOME."""
    quality: bool = True
    """Predict the quality of the speech with Distill-MOS, which is slow on a CPU."""

    def __post_init__(self) -> None:
        check_at_least(self, 1, "batch_size")


def run(flags: Flags) -> None:
    from tts_core.evaluate.acoustics import AcousticMeter
    from tts_core.evaluate.measures import NO_LISTENER, aligned
    from tts_core.evaluate.outputs import read_outputs
    from tts_core.evaluate.recognizer import load_recognizer
    from tts_core.evaluate.report import counts_in_words, write_report
    from tts_core.evaluate.score import details, part_tables, score_outputs, summary, table
    from tts_core.evaluate.target_voice import read_target_voices
    from tts_core.evaluate.verdicts import CORPUS_VERDICT, read_verdict
    from tts_core.evaluate.voice_verdict import judge_voice
    from tts_core.runtime.devices import pick_device

    listed = read_outputs(flags.folder)
    outputs = [output for output in listed if output.has_words or "original" in output.references]
    if not outputs:
        raise UserError(f"no text in {flags.folder / 'results.jsonl'} has any words: there is nothing to score")
    if len(outputs) < len(listed):
        log.warning("%d of %d texts have no words, and are left out", len(listed) - len(outputs), len(listed))
    if (
        flags.speaker_model
        and not flags.recordings
        and not any(output.prompt or output.references for output in outputs)
    ):
        log.warning("no output in %s has a prompt or a recording, so there is no speaker similarity", flags.folder)

    device = pick_device(flags.device)
    recognizer = None
    if any(output.has_words for output in outputs):
        log.info("Loading %s", flags.asr)
        recognizer = load_recognizer(flags.asr, flags.language, device, flags.batch_size)
    meter = AcousticMeter(device, flags.quality, flags.speaker_model)
    speakers = {output.speaker for output in outputs if output.speaker}
    voices = read_target_voices(flags.recordings, meter, speakers) if flags.recordings else []
    scores = score_outputs(outputs, recognizer, meter, flags.language, flags.spell_digits, flags.cache, voices)

    figures = summary(scores)
    corpus = read_verdict(flags.recordings.absolute().parent.parent / CORPUS_VERDICT) if flags.recordings else None
    verdict = judge_voice(figures, corpus)
    settings = flag_values(flags) | {"device": str(device)}
    overview = {**figures, "verdict": asdict(verdict), **meter.model_names(), "settings": settings}
    write_text(flags.folder / "score.json", to_json({**overview, "utterances": [details(score) for score in scores]}))
    print("\n\n".join(map(aligned, [table(overview), *part_tables(overview)])))
    if len(voices) > 1 and not speakers:
        print(f"The speaker is {overview['speaker']['name']}, the nearest of the {len(voices)} in {flags.recordings}.")
    counts = counts_in_words(overview)
    print(f"{counts}. Brackets hold 95% intervals." if len(scores) > 1 else counts)
    if meter.quality_model:
        print(NO_LISTENER)
    if verdict.findings:
        print(*verdict.lines(), sep="\n")
    print(f"report: {write_report(flags.folder, scores, overview)}")
