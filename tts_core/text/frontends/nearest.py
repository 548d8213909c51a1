"""The nearest characters and tokens that a vocabulary has, for those that it lacks."""

import re
import unicodedata
from collections.abc import Callable, Iterator

from tts_core.text.frontends.ipa import nearest_phonemes
from tts_core.text.frontends.pinyin import nearest_syllable
from tts_core.text.splitting.pauses import MARKS, mark_of, stand_ins
from tts_core.text.vocabulary import SPACE, Vocabulary
from tts_core.text.words import UNSPACED

_ALIKE = {
    char: alike.split()
    for chars, alike in {
        "'‘’‚‛ʼʻ`´′＇": "' ’",
        '"“”„‟«»‹›″＂「」『』《》〈〉': '" ” »',
        "-‐‑‒−﹣－~～〜": "-",
        "–—―⸺": "— – -",
        "…⋯": "... …",
        "([{（【〔［": "( （", ")]}）】〕］": ") ）",
        ",，、": ", ，", ".。．": ". 。", "?？": "? ？", "!！": "! ！", ":：": ": ：", ";；": "; ；",
        "ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đð": "d", "þ": "th", "ħ": "h", "ı": "i", "ŋ": "ng",
        "ς": "σ", "ґ": "г", "يى": "ی ي", "ی": "ي", "ك": "ک", "ک": "ك",
    }.items()
    for char in chars
}  # fmt: skip
# Accents, and the optional vowel points of Hebrew and Arabic. Other scripts' marks are letters in their own right.
_OPTIONAL_MARK = re.compile("[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670\u093c\u20d0-\u20ff\ufe00-\ufe0f]")
_APOSTROPHES = "'‘’ʼʻ`´"
_KANA_DISTANCE = ord("ア") - ord("あ")
_LIKE_A_MARK = {"\u0303": "ŋn", "ˌ": "ˈ", "ˈ": "ˌ"}


def nearest_token(token: str, vocabulary: Vocabulary) -> str | None:
    """Returns the one heard token that a model should start from to learn `token`, or None if none is like it."""
    heard = vocabulary.heard
    if token in heard:
        return token
    if len(token) > 1:
        candidates = [nearest_syllable(token, vocabulary)]
    else:
        sound = unicodedata.normalize("NFKC", token)[0]  # ʰ is like h
        candidates = [*_LIKE_A_MARK.get(token, ""), sound.strip(), nearest_phonemes(sound, heard)[:1]]
        candidates.append(_nearest(token, heard.__contains__)[:1])
        if unicodedata.category(token)[0] in "PZ":
            candidates += [*(",." if mark_of(token) else ""), SPACE]
        elif unicodedata.category(token) not in ("Ll", "Lu", "Lo"):
            candidates.append("ː")  # like a length mark, a diacritic or a tone goes on with the sound before it
    return next((each for each in candidates if each in heard), None)


def with_nearest(text: str, knows: Callable[[str], bool]) -> tuple[str, dict[str, str]]:
    """Returns the text in known characters, and what became of each other one.

    A letter or digit with no match stays, for the vocabulary to refuse. Punctuation becomes a pause or nothing.
    """
    changes = {char: new for char in dict.fromkeys(text) if not knows(char) and (new := _nearest(char, knows)) != char}
    if not changes:
        return text, changes
    text = re.sub(f"( ?)([{re.escape(''.join(changes))}])", lambda match: _in_place(match, changes[match[2]]), text)
    # A pause that stands in for a bracket or a dash is not needed at the start, or beside another.
    text = re.sub(r"^[,; ]+|[,;] ?(?=[,;.?!])|(?<=[.?!]) ?[,;]", "", text) if {",", ";"} & {*changes.values()} else text
    return " ".join(text.split()), changes


def _in_place(match: re.Match[str], new: str) -> str:
    """Returns a character's stand-in with the spaces that it needs, so that no word is split and no two are joined."""
    (space, char), text = match.groups(), match.string
    before, after = text[match.start(2) - 1 : match.start(2)], text[match.end() : match.end() + 1]
    if unicodedata.category(char)[0] in "LMNC" or char in _APOSTROPHES:
        return space + new
    is_spaced = after.isalnum() and not UNSPACED.search(before + after)
    if new in ("-", "–", "—") and mark_of(char):
        return f" {new} " if is_spaced else space + new
    if new and new in MARKS:
        return new + " " * is_spaced
    return space + (new or " " * (is_spaced and before.isalnum()))


def _nearest(char: str, knows: Callable[[str], bool]) -> str:
    if char == " ":
        return char
    for candidate in _candidates(char):
        for cased in (candidate, candidate.lower(), candidate.upper()):
            if all(map(knows, cased)):
                return cased
    is_letter = unicodedata.category(char)[0] in "LMN" and char not in _APOSTROPHES and not _OPTIONAL_MARK.match(char)
    return char if is_letter else ""


def _candidates(char: str) -> Iterator[str]:
    """Yields the characters that are like `char`, the most alike first."""
    plain = unicodedata.normalize("NFKC", char)
    forms = [char, *_ALIKE.get(char.lower(), [])]
    if not plain.startswith(" ") and "⁄" not in plain:  # a spacing accent, or ½, whose digits would join others
        forms += [plain, _OPTIONAL_MARK.sub("", unicodedata.normalize("NFKD", char))]
    yield from (form for form in forms if form)
    if char.isdecimal():
        yield str(int(char))
    if "ぁ" <= char <= "ゖ" or "ァ" <= char <= "ヶ":
        yield chr(ord(char) + (_KANA_DISTANCE if char <= "ゖ" else -_KANA_DISTANCE))
    if mark := mark_of(char) or (char in "()[]（）【】" and ","):
        for each in stand_ins(mark):
            yield from _ALIKE[each]
