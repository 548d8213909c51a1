"""The flags of tts-core synthesize and of a recipe's infer_dist.py."""

from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from tts_core.base.errors import UserError
from tts_core.base.flags import check_at_least
from tts_core.pretrained.shipped import BASE
from tts_core.runtime.config import LaunchConfig
from tts_core.synthesizers.config import SpeakConfig

if TYPE_CHECKING:
    import torch

    from tts_core.infer.request import Request, Synthesizer
    from tts_core.runtime.distributed import World


@dataclass(frozen=True)
class InferFlags:
    """Speak one --text into --output, or a file of requests (--input) into --output-dir."""

    model: str = str(BASE)
    """A bundle: a folder or a hub name. By default, the base that ships with tts-core."""
    text: str | None = None
    source_audio: Path | None = None
    """Voice conversion, instead of --text: say what this recording says, in the prompt's voice. It needs a model that
    reads semantic tokens."""
    output: Path | None = None
    """The file to write: .wav, .flac, .mp3, .opus, .ogg or .ulaw. An aligned model also writes word timestamps beside
    it, as NAME.words.json."""
    input: Path | None = None
    """A file of requests: plain text, JSONL, a Seed-TTS or LibriSpeech-PC list, or a Lhotse cutset."""
    output_dir: Path | None = None
    audio_dir: Path | None = None
    """The base folder for relative audio paths in --input. By default, the folder of --input."""
    prompt_audio: Path | None = None
    """A recording of the voice to clone. With --input, it applies to requests that have no prompt of their own."""
    prompt_text: str | None = None
    """The words spoken in --prompt-audio."""
    duration: float | None = None
    """The length of the generated speech, in seconds. With --input, it applies to requests that have no duration."""
    seed: int = 0
    batch_size: int = 8
    save_arrays: bool = False
    """With --input, also save the intermediate arrays, such as mel/ID.npy and tokens/ID.npy."""
    speak: SpeakConfig = field(default_factory=SpeakConfig)
    launch: LaunchConfig = field(default_factory=LaunchConfig)
    _: KW_ONLY
    text_file: Path | None = None
    """Instead of --text, a file that holds the text, or - for standard input."""
    sample_rate: int | None = None
    """The sample rate to write. By default, the model's, or 8000 for mu-law."""
    mu_law: bool = False
    """Write WAV files in 8-bit mu-law (G.711), for telephones."""
    subtitles: Path | None = None
    """Also write the text with its times, into this .srt or .vtt file."""
    encoding: str = "utf-8-sig"
    """The text encoding of --input and --text-file, such as cp1252, gb18030 or utf-16."""

    def __post_init__(self) -> None:
        check_at_least(self, 1, "batch_size")

    @property
    def is_single(self) -> bool:
        """Whether the flags give one request, rather than a file of them."""
        return self.text is not None or self.text_file is not None or self.source_audio is not None

    def synthesizer(self, device: "torch.device") -> "Synthesizer":
        from tts_core.synthesizers.voice import load_synthesizer

        return load_synthesizer(self.model, self.speak, device, resumable=not self.is_single)

    def job(self, world: "World") -> "tuple[Synthesizer, list[Request]]":
        """Returns the synthesizer and the requests.

        The requests are read first, so that a mistake in them is reported before the model loads.
        """
        from tts_core.infer.request_files import read_requests

        if self.input is None or self.output_dir is None:
            raise UserError("give --text and --output, or --input and --output-dir")
        if self.input.resolve() == (self.output_dir / "results.jsonl").resolve():
            raise UserError(f"the results would overwrite {self.input}: use another --output-dir")
        requests = read_requests(self.input, self.audio_dir, self.encoding)
        with world.together():
            return self.synthesizer(world.device), requests
