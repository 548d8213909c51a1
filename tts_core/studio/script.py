"""What the speaker reads: a sentence of consent, and then those that bring the most new sounds."""

import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import pairwise

from tts_core.base.errors import UserError
from tts_core.base.files import read_text, write_text
from tts_core.studio.clips import Clip, checked_transcript, one_line
from tts_core.studio.config import MAX_PASTED_CHARS
from tts_core.studio.project import Project
from tts_core.text.frontends.espeak_library import holding_espeak
from tts_core.text.languages import text_config_for
from tts_core.text.splitting.sentences import sentence_starts
from tts_core.text.tokenizer import TextConfig, Tokenizer, check_speakable
from tts_core.text.vocabulary import Vocabulary

CONSENT = {
    "en": "I agree that my voice is recorded, and that a synthetic voice is made from it.",
    "de": "Ich bin einverstanden, dass meine Stimme aufgenommen und daraus eine synthetische Stimme erstellt wird.",
    "es": "Acepto que se grabe mi voz y que con ella se cree una voz sintética.",
    "fr": "J'accepte que ma voix soit enregistrée et qu'elle serve à créer une voix de synthèse.",
    "it": "Acconsento alla registrazione della mia voce e al suo uso per creare una voce sintetica.",
    "nl": "Ik ga ermee akkoord dat mijn stem wordt opgenomen en dat er een synthetische stem van wordt gemaakt.",
    "pt": "Concordo que a minha voz seja gravada e que com ela seja criada uma voz sintética.",
    "ru": "Я даю согласие на запись моего голоса и на создание из него синтетического голоса.",
    "zh": "我同意录制我的声音，并用它制作合成语音。",
}

_SENTENCE_BYTES = range(12, 250)  # bytes follow the length of the speech in any script better than characters do
_WRAPPED_LINE = re.compile(r"(?<=[^\n]{50})(?<=[\w,;]) *\n(?=[^\n])")
_QUESTION = re.compile(r"[?？؟;]\W*$")
_QUESTION_PERIOD = 4
_SOUND_WEIGHT = 20  # beside a pair of sounds
_MAX_ORDERED = 100


@dataclass(frozen=True)
class Script:
    project: Project

    @property
    def consent(self) -> str | None:
        """It is None for a language in which the user has yet to write it."""
        return next(iter(self._lines("consent.txt")), None) or CONSENT.get(self._language)

    def unread(self, clips: Iterable[Clip]) -> list[str]:
        if not self.consent:
            return []
        read = {text for clip in clips if clip.text for text in (clip.text, clip.draft)}
        return [each for each in dict.fromkeys([self.consent, *self._sentences()]) if each not in read]

    def set_consent(self, text: str) -> None:
        self._write("consent.txt", [checked_transcript(text)])

    def add(self, text: str) -> int:
        """Puts the text's sentences first, and returns their number."""
        if len(text) > MAX_PASTED_CHARS:
            raise UserError(f"the text has {len(text):,} characters: paste up to {MAX_PASTED_CHARS:,} at a time")
        check_speakable(text)
        if not (sentences := in_covering_order(sentences_of(text, self._language), self.project.language)):
            raise UserError("the text has no sentence of a good length to read: bring some of 3 to 30 words")
        self._write("sentences.txt", [*sentences, *self._sentences()])
        return len(sentences)

    def skip(self, sentence: str) -> None:
        self._write("sentences.txt", sorted(self._sentences(), key=sentence.__eq__))

    @property
    def _language(self) -> str:
        return re.split("[-_]", self.project.language.lower())[0]

    def _sentences(self) -> list[str]:
        return self._lines("sentences.txt") or (english_pool() if self._language == "en" else [])

    def _lines(self, name: str) -> list[str]:
        path = self.project.root / name
        return list(filter(None, map(one_line, read_text(path).splitlines()))) if path.exists() else []

    def _write(self, name: str, lines: list[str]) -> None:
        write_text(self.project.root / name, "".join(f"{line}\n" for line in dict.fromkeys(lines)))


@cache
def english_pool() -> list[str]:
    return in_covering_order(files(__package__).joinpath("sentences_en.txt").read_text("utf-8").splitlines(), "en")


def sentences_of(text: str, language: str) -> list[str]:
    lines = map(one_line, _WRAPPED_LINE.sub(" ", "\n".join(text.splitlines())).split("\n"))
    found = (line[a:b].strip() for line in lines for a, b in pairwise([0, *sentence_starts(line, language), None]))
    return [each for each in found if len(each.encode()) in _SENTENCE_BYTES and any(map(str.isalpha, each))]


def text_config(language: str) -> TextConfig:
    return TextConfig() if language.lower() == "none" else text_config_for(language)


@holding_espeak()
def in_covering_order(sentences: list[str], language: str) -> list[str]:
    """Takes next what has the most new sounds, and pairs of them, for its length. Every fourth is a question.

    Sentences that the language's front end cannot read are dropped.
    """
    tokenizer, units = Tokenizer(text_config(language), Vocabulary.build([])), dict[str, dict[object, int]]()
    for sentence in sentences:
        with suppress(UserError):
            tokens = tokenizer.needed_tokens(sentence)
            units[sentence] = dict.fromkeys(tokens, _SOUND_WEIGHT) | dict.fromkeys(pairwise(tokens), 1)
    ordered, uses = list[str](), Counter[object]()

    def gain(sentence: str) -> float:
        return sum(weight / 8 ** uses[unit] for unit, weight in units[sentence].items()) / (len(sentence) + 30)

    while units and len(ordered) < _MAX_ORDERED:
        wants_question = len(ordered) % _QUESTION_PERIOD == 1
        best = max([each for each in units if bool(_QUESTION.search(each)) == wants_question] or units, key=gain)
        ordered.append(best)
        uses.update(units.pop(best).keys())
    return [*ordered, *units]
