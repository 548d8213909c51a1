from dataclasses import dataclass
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.base.files import to_json, write_text
from tts_core.base.flags import Device, Dtype
from tts_core.checkpoint.guard import check_not_in_a_bundle
from tts_core.synthesizers.config import VoiceConfig


@dataclass(frozen=True, kw_only=True)
class Flags(VoiceConfig):
    """Replace, insert or delete words in a recording, and leave the rest of it as it is."""

    model: str
    """An aligned F5 bundle: a folder or a hub name."""
    audio: Path
    """The recording to edit."""
    text: str
    """All the words spoken in --audio."""
    new_text: str
    """All the words that the result should have. It may differ from --text in several places."""
    output: Path
    """The WAV or FLAC file to write. Word timestamps go beside it, as NAME.words.json."""
    speed: float = 1.0
    """The speaking rate of the new words, relative to the recording's."""
    check_fit: bool = True
    """Refuse an edit where the speech is far longer or shorter than --text. False is for a text known to be exact."""
    seed: int = 0
    device: Device = "auto"
    dtype: Dtype = "auto"
    """The compute precision. auto is float32 on a CPU, and mixed precision on a GPU."""


def run(flags: Flags) -> None:
    from tts_core.audio.splice import is_lossless
    from tts_core.runtime.devices import pick_device
    from tts_core.speaking.pipeline import Pipeline
    from tts_core.synthesizers.f5.editor import F5Editor

    if not is_lossless(flags.output):
        raise UserError(f"--output must end in .wav or .flac, since {flags.output} would not keep the unedited samples")
    if flags.output.exists() and flags.audio.exists() and flags.output.samefile(flags.audio):
        raise UserError(f"--output would overwrite the recording, {flags.audio}: give another name")
    check_not_in_a_bundle(flags.output, "--output")
    config = flags.speak_config(speed=flags.speed, dtype=flags.dtype)
    model = Pipeline.load(flags.model, config, pick_device(flags.device)).model
    result = F5Editor.of(model, config, flags.check_fit).edit(flags.audio, flags.text, flags.new_text, flags.seed)
    result.save(flags.output)
    write_text(flags.output.with_suffix(".words.json"), to_json([word._asdict() for word in result.words]))
    for edit in result.edits:
        print(f"{edit.start_s:.2f} to {edit.end_s:.2f} s: {edit.old_text!r} -> {edit.new_text!r}")
    print(f"Wrote {flags.output} ({result.duration_s:.1f} s)")
