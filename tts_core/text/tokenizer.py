"""From a user's text to token ids."""

import json
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin

from tts_core.base.encoding import has_surrogates
from tts_core.base.errors import UserError
from tts_core.base.files import atomic_path, read_text, to_json, write_text
from tts_core.text.frontends import espeak, pinyin, subwords
from tts_core.text.frontends.espeak_reading import is_unreadable_symbol, unreadable_characters
from tts_core.text.frontends.espeak_signs import with_signs_as_words
from tts_core.text.frontends.ipa import nearest_phonemes
from tts_core.text.frontends.language_codes import other_voice
from tts_core.text.frontends.nearest import with_nearest
from tts_core.text.pronounced import MASK, around_pronounced
from tts_core.text.spelling import can_spell_out, check_spell_out, spell_out
from tts_core.text.splitting.pauses import nearest_marks
from tts_core.text.vocabulary import Vocabulary, to_symbol
from tts_core.text.words import Segment, Tokenized, is_spoken, join_segments

Frontend = Literal["char", "byte", "sentencepiece", "espeak", "pinyin"]
SpellOut = str

MAX_TEXT_CHARS = 100_000
BYTE_VOCABULARY = Vocabulary(tuple(map(chr, range(256))))  # a byte's id is its value

TOKENS_FILE = "tokens.txt"
CONFIG_FILE = "text.json"
SENTENCEPIECE_FILE = "sentencepiece.model"
UNHEARD_FILE = "unheard.txt"

# Soft hyphens, zero-width spaces and marks of direction come with pasted text.
_INVISIBLE = re.compile("[\u00ad\u061c\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_TURKISH = re.compile(r"(?i)(tr|az|crh)(?![a-z])")
_TURKISH_SMALL_I = str.maketrans("Iİ", "ıi")


@dataclass(frozen=True)
class TextConfig:
    frontend: Frontend = "char"
    """What a token is: a character, a UTF-8 byte, a subword, a phoneme, or F5-TTS's pinyin and characters."""
    spell_out: SpellOut = "none"
    """Write numbers as words in this language: none, a code such as en, zh or fr, or auto for English and Chinese."""
    lowercase: bool = False
    """Convert the text to lower case. It is ignored where --language picks espeak, which tells "US" from "us"."""
    espeak_voice: str = "en-us"
    """The language code of the espeak front end. With tr or az, --lowercase follows the Turkish rules for I and İ."""

    def __post_init__(self) -> None:
        if self.spell_out:
            check_spell_out(self.spell_out)

    @classmethod
    def from_dict(cls, values: Any, source: str | Path) -> "TextConfig":
        """Returns the config from its `asdict` form, checking the values that were read from the file `source`."""
        if not isinstance(values, dict):
            raise UserError(f"{source} does not describe a text front end")
        kinds: dict[str, Any] = {setting.name: setting.type for setting in fields(cls)}
        for name, value in values.items():
            if name not in kinds:
                raise UserError(f"{source} has the text setting {name!r}, which is not one of {', '.join(kinds)}")
            choices = get_args(kinds[name])
            if not (value in choices if get_origin(kinds[name]) is Literal else isinstance(value, kinds[name])):
                expected = f"one of {', '.join(choices)}" if choices else f"a {kinds[name].__name__}"
                raise UserError(f"{source}: {name} must be {expected}, not {value!r}")
        if not can_spell_out(values.get("spell_out", "none")):
            raise UserError(f"{source}: spell_out must be none, auto or a language code, not {values['spell_out']!r}")
        return cls(**values)


class NothingToSay(UserError):
    """The text has no letter or digit."""


def check_speakable(text: str) -> None:
    """Raises a UserError if the text is too long, is not valid Unicode, or has no letter or digit."""
    if len(text) > MAX_TEXT_CHARS:
        raise UserError(f"the text has {len(text):,} characters, over the limit of {MAX_TEXT_CHARS:,}: split it")
    if not text.strip():
        raise NothingToSay("the text is empty")
    if not is_spoken(text):
        raise NothingToSay(f"the text {text[:40]!r} has no letter or digit to speak")
    if has_surrogates(text):
        raise UserError(f"the text {text[:40]!r} is not valid Unicode: give it as UTF-8")


def normalize(text: str, config: TextConfig) -> str:
    return around_pronounced(lambda plain: _normalized(plain, config), text, as_name=True)


def _normalized(text: str, config: TextConfig) -> str:
    text = " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())
    # A sentence all in capitals has no case of its own, and espeak would spell its "IT" and "US".
    lowercase = config.lowercase or (config.frontend == "espeak" and text.isupper() and text.count(" ") >= 2)
    if config.spell_out != "none":
        text = spell_out(text, config.spell_out)
    elif config.frontend == "espeak":
        text = with_signs_as_words(text, config.espeak_voice)
    if not lowercase:
        return text
    if _TURKISH.match(config.espeak_voice):
        text = text.translate(_TURKISH_SMALL_I)
    return unicodedata.normalize("NFC", text.lower())


class Fitted(NamedTuple):
    """A text as a vocabulary can express it."""

    text: str
    segments: list[Segment]
    replaced: dict[str, str]
    """What became of each character or phoneme that the vocabulary lacks."""

    @property
    def tokens(self) -> list[str]:
        return [token for segment in self.segments for token in segment.tokens]


@dataclass(frozen=True)
class Tokenizer:
    """A front end and its vocabulary. It holds only plain values, so it can be sent to loader workers."""

    config: TextConfig
    vocabulary: Vocabulary
    sentencepiece_model: bytes | None = field(default=None, repr=False)
    uses_nearest: bool = field(default=False, compare=False, kw_only=True)
    """Replace what the vocabulary lacks by the nearest that it has. That suits speaking, but not training."""

    def __post_init__(self) -> None:
        if self.config.frontend == "sentencepiece" and not self.sentencepiece_model:
            raise UserError(f"the sentencepiece front end needs {SENTENCEPIECE_FILE} beside {TOKENS_FILE}")

    def in_language(self, code: str | None) -> "Tokenizer":
        """Returns the tokenizer that spells out and phonemises this language, with the same vocabulary.

        It is this one for a front end other than espeak, for its own language, and for a name such as "English".
        """
        found = other_voice(code, self.config.espeak_voice) if code and self.config.frontend == "espeak" else None
        return replace(self, config=replace(self.config, espeak_voice=found[0], spell_out=found[1])) if found else self

    def normalize(self, text: str) -> str:
        """Returns the text in NFC with single spaces, then spelled out and lower-cased if the config says so."""
        return normalize(text, self.config)

    def without_unreadable(self, text: str) -> str:
        """Removes the characters that espeak would refuse, from a text that the user cannot correct."""
        if self.config.frontend != "espeak":
            return text
        return text.translate(dict.fromkeys(map(ord, unreadable_characters(text, self.config.espeak_voice))))

    def split(self, normalized_text: str) -> Tokenized:
        """Returns the tokens, whether or not the vocabulary has them, and each spoken word's range among them."""
        return join_segments(self.fit(normalized_text).segments)

    def tokens(self, text: str) -> list[str]:
        if self.config.frontend == "espeak" and not self.uses_nearest:
            return self._in_heard_marks(self.needed_tokens(text))
        return self.fit(self.normalize(text)).tokens

    def needed_tokens(self, text: str) -> list[str]:
        """Returns the tokens for building a vocabulary. Unlike in `tokens`, no mark is replaced by a known one."""
        if self.config.frontend == "espeak":
            return espeak.tokens(self.normalize(text), self.config.espeak_voice)
        return [token for segment in self._segments(self.normalize(text)) for token in segment.tokens]

    def encode(self, text: str) -> list[int]:
        return self.vocabulary.ids(self.tokens(text))

    def fit(self, normalized_text: str, by_word: bool = True) -> Fitted:
        """Replaces what the vocabulary lacks: always espeak's pause marks, and the rest with `uses_nearest`.

        Without `by_word`, espeak's tokens come as one segment, which is several times as fast.
        """
        text, replaced = normalized_text, dict[str, str]()

        def in_known_characters(plain: str) -> str:
            plain, changes = with_nearest(plain, lambda char: char == MASK or self.knows(char))
            replaced.update(changes)
            return plain

        if self.uses_nearest:
            text = around_pronounced(in_known_characters, text)
        is_whole = self.config.frontend == "espeak" and not by_word
        segments = [Segment(text, espeak.tokens(text, self.config.espeak_voice))] if is_whole else self._segments(text)
        if self.config.frontend == "espeak":
            segments = [Segment(segment.text, self._in_heard_marks(segment.tokens)) for segment in segments]
        if self.uses_nearest:
            heard = self.vocabulary.heard
            lacking = dict.fromkeys(token for _, tokens in segments for token in tokens if token not in heard)
            near = {token: self._nearest_sounds(token) for token in lacking}
            segments = [Segment(word, [new for old in own for new in near.get(old, [old])]) for word, own in segments]
            replaced.update((old, "".join(new)) for old, new in near.items() if new != [old])
        return Fitted(text, segments, replaced)

    def _in_heard_marks(self, tokens: list[str]) -> list[str]:
        is_new = len(self.vocabulary) == 1  # it has only the space
        return tokens if is_new else nearest_marks(tokens, self.vocabulary.heard)

    def _nearest_sounds(self, token: str) -> list[str]:
        match self.config.frontend:
            case "espeak":
                return list(nearest_phonemes(token, self.vocabulary.heard))
            case "pinyin":
                return [pinyin.nearest_syllable(token, self.vocabulary)]
            case _:
                return [token]

    def knows(self, char: str) -> bool:
        match self.config.frontend:
            case "byte":
                return True
            case "espeak":  # it refuses letters by the word
                return char.isalnum() or not is_unreadable_symbol(char, self.config.espeak_voice)
            case "pinyin":
                return pinyin.knows(char, self.vocabulary)
            case _:
                return char in self.vocabulary

    def _segments(self, text: str) -> list[Segment]:
        match self.config.frontend:
            case "char":
                return [Segment(char, [char]) for char in text]
            case "byte":
                return [Segment(char, list(map(chr, char.encode()))) for char in text]
            case "sentencepiece":
                assert self.sentencepiece_model
                return subwords.segments(text, self.sentencepiece_model)
            case "espeak":
                return espeak.segments(text, self.config.espeak_voice)
            case "pinyin":
                return pinyin.segments(text)

    def extends(self, other: "Tokenizer") -> bool:
        """Returns whether this is `other`, but for more tokens and the language in which it reads."""
        config = replace(self.config, spell_out=other.config.spell_out, espeak_voice=other.config.espeak_voice)
        first_tokens = Vocabulary(self.vocabulary.tokens[: len(other.vocabulary)])
        return replace(self, config=config, vocabulary=first_tokens) == other

    def with_vocabulary(self, vocabulary: Vocabulary) -> "Tokenizer":
        return replace(self, vocabulary=vocabulary, uses_nearest=False)

    def files(self) -> dict[str, bytes]:
        """Returns the contents of the tokenizer's files by name, without the config."""
        model = {SENTENCEPIECE_FILE: self.sentencepiece_model} if self.sentencepiece_model else {}
        symbols = "".join(f"{to_symbol(token)}\n" for token in sorted(self.vocabulary.unheard))
        unheard = {UNHEARD_FILE: symbols.encode()} if symbols else {}
        return {TOKENS_FILE: self.vocabulary.dumps().encode(), **model, **unheard}

    @classmethod
    def from_files(cls, config: TextConfig, files: Mapping[str, bytes]) -> "Tokenizer":
        try:
            table = files[TOKENS_FILE].decode("utf-8-sig")
        except (KeyError, UnicodeError) as error:
            raise UserError(f"the bundle's {TOKENS_FILE} is missing or not UTF-8: export the bundle again") from error
        unheard = files.get(UNHEARD_FILE, b"").decode("utf-8-sig", errors="replace")
        return cls(config, _with_unheard(Vocabulary.parse(table, TOKENS_FILE), unheard), files.get(SENTENCEPIECE_FILE))

    def save(self, folder: Path) -> None:
        write_text(folder / CONFIG_FILE, to_json(asdict(self.config)))
        (folder / UNHEARD_FILE).unlink(missing_ok=True)
        for name, content in self.files().items():
            with atomic_path(folder / name) as partial:
                partial.write_bytes(content)

    @classmethod
    def load(cls, tokens_path: Path, default: TextConfig = TextConfig()) -> "Tokenizer":
        """Reads a vocabulary file, with the front end that text.json beside it describes, or else `default`."""
        config_path = tokens_path.parent / CONFIG_FILE
        config = TextConfig.from_dict(_read_json(config_path), config_path) if config_path.exists() else default
        model_path = tokens_path.parent / SENTENCEPIECE_FILE
        has_model = config.frontend == "sentencepiece" and model_path.is_file()
        vocabulary, unheard_path = Vocabulary.read(tokens_path), tokens_path.parent / UNHEARD_FILE
        vocabulary = _with_unheard(vocabulary, read_text(unheard_path) if unheard_path.is_file() else "")
        return cls(config, vocabulary, model_path.read_bytes() if has_model else None)


def _with_unheard(vocabulary: Vocabulary, listing: str) -> Vocabulary:
    symbols = set(listing.split())
    unheard = frozenset(token for token in vocabulary.tokens if symbols and to_symbol(token) in symbols)
    return replace(vocabulary, unheard=unheard)


def _read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from error
