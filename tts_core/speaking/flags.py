"""The flags of tts-core synthesize and of a recipe's infer_dist.py."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from tts_core.audio.config import FormatName
from tts_core.base.errors import UserError
from tts_core.base.flags import check_at_least
from tts_core.checkpoint.config import RunChoice
from tts_core.pretrained.shipped import BASE
from tts_core.runtime.config import LaunchConfig
from tts_core.synthesizers.config import TEXT_SETTINGS, SpeakConfig

if TYPE_CHECKING:
    import torch

    from tts_core.infer.request import Request, Synthesizer
    from tts_core.runtime.distributed import World
    from tts_core.speaking.pipeline import Pipeline


@dataclass(frozen=True, kw_only=True)
class InferFlags:
    """Speak one --text into --output, or a file of requests (--input) into --output-dir or, as one track, --output."""

    model: str = str(BASE)
    """A bundle: a folder or a hub name. By default, the base that ships with tts-core."""

    text: str | None = None
    text_file: Path | None = None
    """Instead of --text, a file that holds the text, or - for standard input."""
    source_audio: Path | None = None
    """Voice conversion, instead of --text: say what this recording says, in the prompt's voice. It needs a model that
    reads semantic tokens."""
    output: Path | None = None
    """The file to write, whose suffix chooses the format: .wav, .flac, .mp3, .ogg and others. An aligned model also
    writes word timestamps beside it, as NAME.words.json. Give - for standard output."""
    subtitles: Path | None = None
    """Also write the text with its times, into this .srt or .vtt file."""

    input: Path | None = None
    """A file of requests: plain text, JSONL, a Seed-TTS or LibriSpeech-PC list, or a Lhotse cutset."""
    output_dir: Path | None = None
    audio_dir: Path | None = None
    """The base folder for relative audio paths in --input. By default, the folder of --input."""
    batch_size: int = 8
    """The number of requests that are spoken at once, or on a GPU, of the sentences of --text."""
    save_arrays: bool = False
    """With --input, also save the intermediate arrays, such as mel/ID.npy and tokens/ID.npy."""
    paper_rules: bool = False
    """Speak --input as F5-TTS's evaluation does: whole prompts, texts as they are written, and its rule of length."""

    encoding: str = "utf-8-sig"
    """The text encoding of --input and --text-file, such as cp1252, gb18030 or utf-16."""
    format: FormatName | None = None
    """The format of the files in --output-dir, or of standard output. By default, wav. ogg is Vorbis."""
    sample_rate: int | None = None
    """The sample rate to write. By default, the model's, or 8000 for mu-law."""
    mu_law: bool = False
    """Write WAV files in 8-bit mu-law (G.711), for telephones."""

    prompt_audio: Path | None = None
    """A recording of the voice to clone. With --input, it applies to requests that have no prompt of their own."""
    prompt_text: str | None = None
    """The words spoken in --prompt-audio."""
    duration: float | None = None
    """The length of the generated speech, in seconds. With --input, it applies to requests that have no duration."""
    seed: int = 0
    """With speaker vectors, 0 gives the safe reading, and each other seed another take."""
    run: RunChoice = field(default_factory=RunChoice)
    speak: SpeakConfig = field(default_factory=SpeakConfig)
    launch: LaunchConfig = field(default_factory=LaunchConfig)

    def __post_init__(self) -> None:
        check_at_least(self, 1, "batch_size")
        if self.paper_rules and (self.output or not self.input):
            raise UserError("--paper-rules needs --input, a test list, and --output-dir")

    @property
    def is_single(self) -> bool:
        """Whether the flags give one request, rather than a file of them."""
        return self.text is not None or self.text_file is not None or self.source_audio is not None

    def synthesizer(self, device: "torch.device") -> "Synthesizer":
        """A recipe with a model of its own overrides this."""
        from tts_core.speaking.pipeline import Pipeline

        return Pipeline.load(self.model, self.speak, device, hashed=self.output is None)

    def pipeline(self, device: "torch.device") -> "Pipeline":
        """A recipe's own synthesizer takes what settings it wants from these flags, but for text and loudness."""
        from tts_core.checkpoint.bundle import is_bundle, read_bundle
        from tts_core.speaking.pipeline import Pipeline
        from tts_core.synthesizers.outside import OutsideModel

        if isinstance(synthesizer := self.synthesizer(device), Pipeline):
            return synthesizer
        bundle = read_bundle(self.model) if self.model != str(BASE) and is_bundle(Path(self.model)) else None
        config = SpeakConfig(**{name: getattr(self.speak, name) for name in (*TEXT_SETTINGS, "loudness")})
        return Pipeline(OutsideModel.of(synthesizer, bundle), config)

    def job(self, world: "World") -> "tuple[Pipeline, list[Request]]":
        """Returns the pipeline and the requests.

        The requests are read first, so that a mistake in them is reported before the model loads.
        """
        from tts_core.infer.request_files import read_requests
        from tts_core.speaking.paper_rules import by_paper_rules

        if self.input is None or self.output_dir is None:
            raise UserError("give --text and --output, or --input and --output-dir")
        if self.input.resolve() == (self.output_dir / "results.jsonl").resolve():
            raise UserError(f"the results would overwrite {self.input}: use another --output-dir")
        requests = read_requests(self.input, self.audio_dir, self.encoding)
        with world.together():
            pipeline = self.pipeline(world.device)
            return by_paper_rules(pipeline) if self.paper_rules else pipeline, requests
