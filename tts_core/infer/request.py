"""The requests and results of the inference loop, and the interface that a model implements for it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol, Self

from torch import Generator, Tensor

from tts_core.audio.writing import AudioFile
from tts_core.base.seeds import derive_seed

if TYPE_CHECKING:
    from lhotse.cut import Cut

Status = Literal["ok", "truncated", "failed"]
SINGLE_ID = "text"
"""The id of a request that is not part of a file."""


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
    speaker: str | None = None
    """This and the next three take the place of the flags of their names."""
    speed: float | None = None
    pitch: float | None = None
    seed: int | None = None
    emphasis: tuple[float, ...] = ()
    """How much each word of the normalised text is stressed, or nothing. It comes from SSML, as `pitch_range` does."""
    pitch_range: float = 1.0
    """A factor of the pitch's movement."""

    @property
    def cut(self) -> "Cut | None":
        """The cut that the request was made from."""
        return None if isinstance(self.reference_audio, Path) else self.reference_audio

    @property
    def has_own_prompt(self) -> bool:
        """Whether the user gave it a prompt. A request from a cutset gets another cut as its prompt unasked."""
        is_prompted = (self.prompt_audio, self.prompt_text, self.prompt_tokens) != (None, None, None)
        return is_prompted and isinstance(self.prompt_audio, Path | None)

    def without_prompt(self) -> Self:
        return replace(self, prompt_audio=None, prompt_text=None, prompt_tokens=None)

    def seeded(self, default: int) -> tuple[Self, int]:
        """Returns the request with its seed settled, and the seed of its noise.

        The id is mixed into the default, so that the lines of a file differ. A request's own seed is used as it is for
        a single text, so that a take which was chosen by ear can be kept.
        """
        if self.seed is None:
            return replace(self, seed=default), derive_seed(default, self.id)
        return self, derive_seed(self.seed, SINGLE_ID)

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
    speaker: str | None = field(default=None, kw_only=True)
    """The name of the model's speaker who says all of it, if there is one."""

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
