"""Where sentences end, by sentencex, which knows the stops of every script and the abbreviations of many languages."""

import re
import unicodedata
from functools import cache

import sentencex

# The language whose rules are used after a word in each script, where they differ from those of English.
_LANGUAGE_OF_SCRIPT = {
    "ARABIC": "ar", "ARMENIAN": "hy", "BENGALI": "bn", "CYRILLIC": "ru", "DEVANAGARI": "hi", "ETHIOPIC": "am",
    "GREEK": "el", "GUJARATI": "gu", "GURMUKHI": "pa", "KANNADA": "kn", "MALAYALAM": "ml", "MYANMAR": "my",
    "TAMIL": "ta", "TELUGU": "te",
}  # fmt: skip
_TITLE = re.compile(r"(?<!\S)(?:डॉ|डा|प्रो|पं|ডা|ড)\.$")  # those that sentencex lacks
_QUOTE = re.compile(r"""["“”„«»()（）「」『』]|(?<!\w)['‘’]|['’](?!\w)""")
_GAP = re.compile(r"""((?:[”’)）」』»]|["'“](?!\w)| »(?!\w))*+)\s*""")


def sentence_starts(text: str, language: str = "en") -> list[int]:
    """Returns where each sentence but the first starts. `language` is that of the words in Latin script."""
    rules, current = [], language.split("-")[0]
    for char in text:
        if char.isalpha():
            current = _LANGUAGE_OF_SCRIPT.get(_script(char), language.split("-")[0])
        rules.append(current)
    unquoted = _QUOTE.sub(" ", text)  # sentencex would keep a quotation whole, however long
    starts = set()
    for each in set(rules):
        for found in sentencex.get_sentence_boundaries(each, unquoted):
            end = len(unquoted[: found["end_index"]].rstrip()) if found["text"].strip() else 0
            gap = _GAP.match(text, end)
            if not (gap and end and rules[end - 1] == each and gap.end() < len(text)):
                continue
            is_reported = gap[1] and text[gap.end()].islower()  # "Why?" she asked.
            if not is_reported and not _TITLE.search(text, max(end - 8, 0), end):
                starts.add(gap.end())
    return sorted(starts)


@cache
def _script(letter: str) -> str:
    return unicodedata.name(letter, "?").split()[0]
