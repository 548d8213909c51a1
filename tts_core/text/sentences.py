"""Where sentences end, by sentencex, which knows the stops of every script and the abbreviations of many languages."""

import unicodedata
from functools import cache

import sentencex

# The language whose rules are used after a word in each script, where they differ from those of English.
_LANGUAGE_OF_SCRIPT = {
    "ARABIC": "ar", "ARMENIAN": "hy", "BENGALI": "bn", "CYRILLIC": "ru", "DEVANAGARI": "hi", "ETHIOPIC": "am",
    "GREEK": "el", "GUJARATI": "gu", "GURMUKHI": "pa", "KANNADA": "kn", "MALAYALAM": "ml", "MYANMAR": "my",
    "TAMIL": "ta", "TELUGU": "te",
}  # fmt: skip


def sentence_starts(text: str, language: str = "en") -> list[int]:
    """Returns where each sentence but the first starts. `language` is that of the words in Latin script."""
    rules, current = [], language
    for char in text:
        if char.isalpha():
            current = _LANGUAGE_OF_SCRIPT.get(_script(char), language)
        rules.append(current)
    ends = {
        found["end_index"]
        for each in set(rules)
        for found in sentencex.get_sentence_boundaries(each.split("-")[0], text)
        if 0 < found["end_index"] < len(text) and rules[found["end_index"] - 1] == each
    }
    return sorted(ends)


@cache
def _script(letter: str) -> str:
    return unicodedata.name(letter, "?").split()[0]
