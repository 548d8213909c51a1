"""What streaming and serving need to know of a model that speaks text."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from tts_core.infer.request import Synthesizer
from tts_core.specs.f5 import F5Spec
from tts_core.specs.speech_lm import LmSpec
from tts_core.specs.tacotron import TacotronSpec
from tts_core.text.lexicon import Lexicon
from tts_core.text.tokenizer import TextConfig, Tokenizer


class Traits(NamedTuple):
    check_text: Callable[[str], object]
    """Raises the UserError that speaking a text would raise for its characters, without speaking it."""
    language: str | None
    trial_text: str
    """A short text that the model can say, whatever its language."""
    lexicon: Lexicon
    speakers: tuple[str, ...] = ()


def traits_of(synthesizer: Synthesizer) -> Traits | None:
    """Returns None for a model that speaks no text, and for a synthesizer from outside this package."""
    spec = getattr(synthesizer, "lm", None) or getattr(synthesizer, "spec", None)
    if not isinstance(spec, F5Spec | TacotronSpec | LmSpec) or not (reader := getattr(synthesizer, "reader", None)):
        return None
    if isinstance(spec, LmSpec):
        chat, prompt = spec.chat, synthesizer.flow.spec.default_prompt  # type: ignore[attr-defined]
        # An LM may end at once on a text unlike those that it was trained on.
        trial_text = (prompt and prompt.text) or _word_of(chat.tokenizer.get_vocab())
        return Traits(lambda text: chat.check(reader.read(text)), _language(reader.config), trial_text, reader.lexicon)
    speakers = spec.speakers if isinstance(spec, TacotronSpec) else spec.speakers.names if spec.speakers else ()
    return Traits(reader.read, _language(reader.config), _known_word(spec.tokenizer), reader.lexicon, speakers)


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
