"""What the inference loop is asked for, and what it gets back."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from torch import Generator, Tensor

from tts_core.audio.io import write_wav

if TYPE_CHECKING:
    from lhotse.cut import Cut

Status = Literal["ok", "truncated", "failed"]


@dataclass(frozen=True)
class Request:
    id: str
    text: str
    prompt_audio: "Path | Cut | None" = None
    prompt_text: str | None = None
    duration_s: float | None = None
    """Of the new speech alone."""
    reference_audio: "Path | Cut | None" = None
    """A true recording of `text`. Through the same vocoder, it gives the floor of the error rate."""
    source_audio: "Path | Cut | None" = None
    """Say what this recording says, in the prompt's voice. `text` then serves only for scoring."""
    prompt_tokens: tuple[int, ...] | None = None
    """The semantic tokens of all of `prompt_audio`, where they are known already."""

    def audio_files(self) -> Iterator[Path]:
        for audio in (self.prompt_audio, self.reference_audio, self.source_audio):
            if isinstance(audio, Path):
                yield audio
            elif recording := getattr(audio, "recording", None):
                yield from (Path(each.source) for each in recording.sources if each.type == "file")


class Word(NamedTuple):
    text: str
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Result:
    audio: Tensor
    """[samples]"""
    sample_rate: int
    status: Status = "ok"
    words: Sequence[Word] = ()
    companions: Mapping[str, Tensor] = field(default_factory=dict)
    """Audio to keep beside the output for scoring, as `<name>/<id>.wav`: the `prompt`, and the `floor`."""
    arrays: Mapping[str, Tensor] = field(default_factory=dict)
    """What the audio was made from, such as its `mel`. Kept on request, as `<name>/<id>.npy`."""

    @property
    def duration_s(self) -> float:
        return len(self.audio) / self.sample_rate

    def save(self, path: str | Path) -> None:
        """As a 16-bit WAV file."""
        write_wav(Path(path), self.audio, self.sample_rate)


class Synthesizer(Protocol):
    @property
    def fingerprint(self) -> str:
        """Differs whenever the model or one of its own settings would make the output differ.

        Finished outputs are made again when it changes, so leave out other models' settings, and --compile.
        """

    def cost(self, request: Request) -> float:
        """Relative work, for sorting requests into even batches."""

    def __call__(self, requests: Sequence[Request], generators: Sequence[Generator]) -> Sequence[Result]:
        """One result a request, each drawing only on its own generator. May raise for the whole batch."""
