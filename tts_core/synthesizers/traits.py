"""What streaming and serving need to know of a model that speaks text."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from tts_core.infer.request import Synthesizer
from tts_core.specs.f5 import F5Spec
from tts_core.specs.speech_lm import LmSpec
from tts_core.specs.tacotron import TacotronSpec
from tts_core.text.tokenizer import TextConfig, Tokenizer, normalize


class Traits(NamedTuple):
    check_text: Callable[[str], object]
    """Raises the UserError that speaking a text would raise for its characters, without speaking it."""
    language: str | None
    trial_text: str
    """A short text that the model can say, whatever its language."""
    speakers: tuple[str, ...] = ()


def traits_of(synthesizer: Synthesizer) -> Traits | None:
    """Returns None for a model that speaks no text, and for a synthesizer from outside this package."""
    match spec := getattr(synthesizer, "lm", None) or getattr(synthesizer, "spec", None):
        case F5Spec(tokenizer=tokenizer):
            return Traits(tokenizer.encode, _language(tokenizer.config), _known_word(tokenizer))
        case TacotronSpec(tokenizer=tokenizer):
            return Traits(tokenizer.encode, _language(tokenizer.config), _known_word(tokenizer), spec.speakers)
        case LmSpec(chat=chat, text=config):
            prompt = synthesizer.flow.spec.default_prompt  # type: ignore[attr-defined]
            # An LM may end at once on a text unlike those that it was trained on.
            trial_text = (prompt and prompt.text) or _word_of(chat.tokenizer.get_vocab())
            return Traits(lambda text: chat.check(normalize(text, config)), _language(config), trial_text)
    return None


def _known_word(tokenizer: Tokenizer) -> str:
    if tokenizer.config.frontend == "espeak":
        return "2"  # which espeak reads in the voice's own language
    return _word_of(tokenizer.vocabulary.tokens)


def _word_of(tokens: Iterable[str]) -> str:
    letters = sorted(token for token in tokens if len(token) == 1 and token.isalpha())
    return 3 * max(letters, key=str.islower, default="a")


def _language(config: TextConfig) -> str | None:
    if config.frontend == "espeak":
        return config.espeak_voice
    return None if config.spell_out in ("none", "auto") else config.spell_out
