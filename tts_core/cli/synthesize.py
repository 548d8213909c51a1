import logging
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tts_core.config import LaunchConfig, check_at_least
from tts_core.errors import UserError
from tts_core.files import to_json, write_text
from tts_core.progress import progress_bar
from tts_core.synthesizers.config import SpeakConfig

if TYPE_CHECKING:
    import torch

    from tts_core.distributed import World
    from tts_core.infer.request import Request, Synthesizer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Flags:
    """Speak one --text into --output, or a file of requests (--input) into --output-dir."""

    model: str
    """A bundle: a folder or a hub name."""
    text: str | None = None
    source_audio: Path | None = None
    """Instead of --text, for a model of semantic tokens: say what this recording says, in the prompt's voice."""
    output: Path | None = None
    """A WAV file. An aligned model writes the words' times beside it, as NAME.words.json."""
    input: Path | None = None
    """Plain text, JSONL, a Seed-TTS or LibriSpeech-PC list, or a Lhotse cutset."""
    output_dir: Path | None = None
    audio_dir: Path | None = None
    """Where the relative audio paths of --input start. By default, its own folder."""
    prompt_audio: Path | None = None
    """The voice to follow. With --input, for the requests that have no prompt of their own."""
    prompt_text: str | None = None
    """The words spoken in --prompt-audio."""
    duration: float | None = None
    """Seconds of new speech. With --input, for the requests that have no duration of their own."""
    seed: int = 0
    batch_size: int = 8
    save_arrays: bool = False
    """With --input, also keep what the audio was made from, such as mel/ID.npy and tokens/ID.npy."""
    speak: SpeakConfig = field(default_factory=SpeakConfig)
    launch: LaunchConfig = field(default_factory=LaunchConfig)

    def __post_init__(self) -> None:
        check_at_least(self, 1, "batch_size")

    @property
    def is_single(self) -> bool:
        """Whether the flags give one request, rather than a file of them."""
        return self.text is not None or self.source_audio is not None

    def synthesizer(self, device: "torch.device") -> "Synthesizer":
        from tts_core.synthesizers.voice import load_synthesizer

        return load_synthesizer(self.model, self.speak, device, resumable=not self.is_single)

    def job(self, world: "World") -> "tuple[Synthesizer, list[Request]]":
        """The requests are read first, since a mistake in them should not wait for the model to load."""
        from tts_core.infer.request_files import read_requests

        if self.input is None or self.output_dir is None:
            raise UserError("give --text and --output, or --input and --output-dir")
        if self.input.resolve() == (self.output_dir / "results.jsonl").resolve():
            raise UserError(f"the results would overwrite {self.input}: use another --output-dir")
        requests = read_requests(self.input, self.audio_dir)
        with world.together():
            return self.synthesizer(world.device), requests


def run(flags: Flags) -> None:
    from tts_core.distributed import launch

    if flags.is_single and (flags.input or flags.output_dir or flags.audio_dir or flags.save_arrays):
        raise UserError("--input, --output-dir, --audio-dir and --save-arrays do not go with --text or --source-audio")
    if flags.output and not flags.is_single:
        raise UserError("--output needs --text or --source-audio: a file of requests goes to --output-dir")
    launch(_speak_one if flags.is_single else _speak_file, flags, flags.launch)


def _speak_one(flags: Flags, world: "World") -> None:
    from tts_core.infer.loop import synthesize_batch
    from tts_core.infer.request import Request
    from tts_core.synthesizers.voice import SINGLE_ID

    if flags.text is not None and flags.source_audio:
        raise UserError("give either --text or --source-audio")
    if flags.output is None or flags.output.suffix.lower() != ".wav":
        raise UserError(
            f"{'--source-audio' if flags.source_audio else '--text'} needs --output, a name that ends in .wav"
        )
    for role, path in (("prompt", flags.prompt_audio), ("source", flags.source_audio)):
        if path and path.resolve() == flags.output.resolve():
            raise UserError(f"--output would overwrite the {role}, {flags.output}")
    if not world.is_main:
        return
    request = _completed(Request(SINGLE_ID, flags.text or "", source_audio=flags.source_audio), flags)
    with progress_bar(1, "request", "Speaking"):
        [result] = synthesize_batch(flags.synthesizer(world.device), [request], flags.seed)
    result.save(flags.output)
    if result.words:
        write_text(flags.output.with_suffix(".words.json"), to_json([word._asdict() for word in result.words]))
    print(f"Wrote {flags.output} ({result.duration_s:.1f} s)")
    if result.status == "truncated":
        log.warning("the speech is truncated: the model had not ended it at its limit of length")


def _speak_file(flags: Flags, world: "World") -> None:
    from tts_core.infer.loop import InferConfig, infer

    synthesizer, requests = flags.job(world)
    assert flags.output_dir
    config = InferConfig(flags.output_dir, flags.batch_size, flags.seed, save_arrays=flags.save_arrays)
    report = infer(synthesizer, [_completed(request, flags) for request in requests], config, world)
    if not world.is_main:
        return
    speed = f" at a real-time factor of {report.real_time_factor:.3f}" if report.real_time_factor else ""
    kept = len(report.rows) - report.num_made - len(report.failed)
    print(
        f"Wrote {report.num_made} files to {flags.output_dir}{speed}" + (f"; {kept} were done before" if kept else "")
    )
    if truncated := [row["id"] for row in report.rows if row["status"] == "truncated"]:
        log.warning(
            "%d are truncated, first %s: the model had not ended them at its limit", len(truncated), truncated[0]
        )
    if failed := report.failed:
        raise UserError(
            f"{len(failed)} of {len(report.rows)} requests failed, first {failed[0]['id']}: {failed[0]['error']}\n"
            f"See {flags.output_dir / 'results.jsonl'}. Running again retries only those"
        )


def _completed(request: "Request", flags: Flags) -> "Request":
    if request.prompt_audio is None and request.prompt_text is None:
        request = replace(request, prompt_audio=flags.prompt_audio, prompt_text=flags.prompt_text)
    return replace(request, duration_s=flags.duration) if request.duration_s is None else request
