"""The requests and results of the inference loop, and the interface that a model implements for it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from torch import Generator, Tensor

from tts_core.audio.writing import AudioFile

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
    """The duration of the generated speech, without the prompt."""
    reference_audio: "Path | Cut | None" = None
    """A ground-truth recording of `text`. Resynthesized by the same vocoder, it gives the floor of the error rate."""
    source_audio: "Path | Cut | None" = None
    """A recording to convert to the prompt's voice (voice conversion). `text` then serves only for scoring."""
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
    """Audio to save beside the output for scoring, as `<name>/<id>.wav`.

    The names are `prompt`, `recording` for the reference, and `floor` for its resynthesis.
    """
    arrays: Mapping[str, Tensor] = field(default_factory=dict)
    """Intermediate arrays, such as the `mel`. With --save-arrays, they are saved as `<name>/<id>.npy`."""

    @property
    def duration_s(self) -> float:
        return len(self.audio) / self.sample_rate

    def save(self, path: str | Path, *, sample_rate: int | None = None, mu_law: bool = False) -> None:
        """Saves the audio in the format that the suffix names, or else as WAV, scaled down if it would clip."""
        with AudioFile(Path(path), sample_rate, mu_law).writing(self.sample_rate) as append:
            append(self.audio)


@dataclass(frozen=True, kw_only=True)
class Piece(Result):
    """A stretch of a longer speech. Its words are timed from its own start."""

    text: str
    """What it says, in the spelling that was given, without markup."""
    start_s: float
    """Where it starts in the whole."""

    @property
    def words_in_whole(self) -> list[Word]:
        return [Word(text, *(round(self.start_s + time_s, 3) for time_s in times)) for text, *times in self.words]


class Synthesizer(Protocol):
    @property
    def fingerprint(self) -> str:
        """Returns a string that changes whenever the model or one of its own settings would change the output.

        Finished outputs are made again when it changes, so leave out other models' settings, and --compile.
        """

    def cost(self, request: Request) -> float:
        """Returns the request's relative cost, which is used to batch requests of similar length."""

    def __call__(self, requests: Sequence[Request], generators: Sequence[Generator]) -> Sequence[Result]:
        """Returns one result per request, sampled only with that request's generator.

        It may raise for the whole batch.
        """
