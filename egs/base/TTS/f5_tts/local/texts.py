"""What the voices say: plain sentences, many questions, and the short texts that sentences do not teach."""

import random
import re
import string
from collections.abc import Iterable, Iterator
from itertools import cycle
from pathlib import Path

_KINDS = {".": 32, "two": 30, "?": 15, "!": 6, "word": 8, "letter": 2, "letters": 2, "number": 5}
_MAX_CHARS = 150  # about 10 s
_PLAIN = re.compile(r"[¿¡]?[A-ZÀ-Ý](?:[a-zA-ZÀ-ÖØ-öø-ÿœ' -]|, [¿¡]?)+[.?!]")
_ABBREVIATION = re.compile(r"[A-Z]{2}| -|- |\b(?:Mrs?|Dr|St|Sra?|Mme|Mlle)\b")
_NUMBERS = {
    "en": "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety",
    "es": "cero uno dos tres cuatro cinco seis siete ocho nueve diez once doce quince veinte treinta cuarenta cien mil",
    "fr": "zéro un deux trois quatre cinq six sept huit neuf dix onze douze quinze vingt trente quarante cent mille",
    "it": "zero uno due tre quattro cinque sei sette otto nove dieci undici dodici venti trenta quaranta cento mille",
    "pt": "zero um dois três quatro cinco seis sete oito nove dez onze doze quinze vinte trinta quarenta cem mil",
}


def plain_sentences(lines: Iterable[str]) -> list[str]:
    """Returns the whole sentences that have no digits, abbreviations or quotation marks, which readers disagree on."""
    tidied = (re.sub(r"\s+(?=[?!])", "", line.strip().strip('"“”').replace("’", "'")) for line in lines)
    return sorted({text for text in tidied if _PLAIN.fullmatch(text) and not _ABBREVIATION.search(text)})


def endless_texts(folder: Path, language: str, rng: random.Random) -> Iterator[str]:
    """Yields texts of every kind. A sentence comes again only after all the others of its kind."""
    sentences = plain_sentences((folder / f"{language}.txt").read_text("utf-8").splitlines())
    sentences = [text for text in sentences if len(text) <= _MAX_CHARS]
    rng.shuffle(sentences)
    ending_in = {mark: cycle([text for text in sentences if text.endswith(mark)] or sentences) for mark in ".?!"}

    def statement() -> str:
        """Most of these sentences are short, so the longer of two is taken."""
        return max(next(ending_in["."]), next(ending_in["."]), key=len)

    while True:
        match kind := rng.choices(list(_KINDS), list(_KINDS.values()))[0]:
            case ".":
                yield statement()
            case "two":
                first, second = statement(), next(ending_in[rng.choice("......?")])
                yield f"{first} {second}" if len(first + second) < _MAX_CHARS else first
            case "word":
                yield rng.choice(re.findall(r"[\w'-]+", rng.choice(sentences))).capitalize() + rng.choice("......?!")
            case "letter" | "letters":
                yield (
                    ", ".join(rng.choices(string.ascii_uppercase, k=1 if kind == "letter" else rng.randint(2, 6))) + "."
                )
            case "number":
                yield _number(language, rng).capitalize() + "."
            case mark:
                yield next(ending_in[mark])


def _number(language: str, rng: random.Random) -> str:
    names = _NUMBERS[language].split()
    if language == "en" and rng.random() < 0.5:
        digit = names[1:10]
        thousands = f"{rng.choice(names[1:])} {rng.choice(['thousand', 'thousand', 'million'])} "
        hundreds = f"{rng.choice(digit)} hundred {rng.choice(['', 'and '])}"
        return rng.choice(["", hundreds, thousands + hundreds]) + f"{rng.choice(names[20:])}-{rng.choice(digit)}"
    return rng.choice([" ", ", "]).join(rng.choices(rng.choice([names, names[:10]]), k=rng.choice([1, 1, 3, 4, 7])))
