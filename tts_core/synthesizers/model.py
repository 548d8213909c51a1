"""What a model declares and does, so that the speaking pipeline can run it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from torch import Generator

from tts_core.base.errors import UserError
from tts_core.infer.request import Request, Result
from tts_core.specs.speakers import UNNAMED, check_speaker
from tts_core.synthesizers.config import TEXT_SETTINGS, SpeakConfig
from tts_core.text.reader import Reader

TEXT = frozenset(TEXT_SETTINGS)
"""What every model that speaks text reads."""
MEL = frozenset({"vocoder", "dtype", "compile", "seed"})
"""What every model that samples a mel reads."""
_PLAIN = Request("", "")


class UnfitTiming(UserError):
    """The text cannot be spoken at the speed, or in the time, that was asked for."""


@dataclass(frozen=True)
class Abilities:
    reads: frozenset[str]
    """The fields of `SpeakConfig` and `Request` that the model follows, and `seed` if it samples.

    They decide its fingerprint, which SSML it follows, what is refused, and which flags are said to have no effect.
    """
    reader: Reader | None = None
    """How it reads text, before the user's settings. None for a model that speaks no text."""
    speakers: tuple[str, ...] = ()
    trial_text: str | None = None
    """A short text for a server to try. By default, a word of the reader's letters."""

    @property
    def resynthesizes(self) -> bool:
        return not self.reader and "source_audio" not in self.reads

    @property
    def has_names(self) -> bool:
        """Whether its speakers have names that someone gave them."""
        return self.speakers not in ((), (UNNAMED,))

    def check(self, config: SpeakConfig, request: Request = _PLAIN) -> None:
        """Refuses what the model cannot follow, where speech without it would not be what was asked for."""
        if self.resynthesizes:
            return
        for name, is_asked, refusal in (
            ("speed", config.speed != 1, "sets its own pace: leave out --speed"),
            ("duration_s", request.duration_s is not None, "sets its own pace: leave out the duration"),
            ("pitch", config.pitch, "cannot follow --pitch: use an F5 model trained with --pitch-conditioning True"),
            ("speaker", config.speaker is not None, "has no named speakers: leave out the speaker"),
            ("prompt_audio", request.has_own_prompt, "cannot follow a prompt: leave it out"),
            ("source_audio", request.source_audio is not None, "cannot convert a recording: it needs semantic tokens"),
        ):
            if is_asked and name not in self.reads:
                raise UserError(f"this model {refusal}")
        check_speaker(config.speaker, self.speakers)


class Model(Protocol):
    @property
    def abilities(self) -> Abilities: ...

    @property
    def fingerprint(self) -> str:
        """Identifies the weights that may come from outside the bundle, such as the vocoder's."""
        return ""

    def cost(self, request: Request) -> float:
        """Returns the request's relative cost, which is used to batch requests of similar length."""
        return len(request.text) + len(request.prompt_text or "")

    def reader(self, config: SpeakConfig, request: Request) -> Reader:
        if not (own := self.abilities.reader):
            raise UserError("this model speaks no text")
        return config.reader(own)

    def speaker(self, config: SpeakConfig, request: Request) -> str | None:
        """Returns which of `Abilities.speakers` speaks the request, or None if the voice is none of theirs."""
        return config.speaker

    def matches_levels(self, config: SpeakConfig, request: Request) -> bool:
        """Whether the request's speech is brought to the one level of all speakers. A user's prompt sets its own."""
        is_one_of_several = len(self.abilities.speakers) > 1 and self.speaker(config, request) is not None
        return is_one_of_several and not request.has_own_prompt

    def speak(self, config: SpeakConfig, requests: Sequence[Request], generators: Sequence[Generator]) -> list[Result]:
        """Returns one result per request, sampled only with that request's generator.

        Each text has been through the reader. Either all the requests have `source_audio`, or none has.
        """


def word_of(tokens: Iterable[str]) -> str:
    """Returns a word that a model with these tokens can say, whatever its language."""
    letters = sorted(token for token in tokens if len(token) == 1 and token.isalpha())
    return 3 * max(letters, key=str.islower, default="a")
