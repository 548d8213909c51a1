"""Reading PLS, the W3C's Pronunciation Lexicon Specification."""

import re
import unicodedata
from xml.etree import ElementTree

from tts_core.base.errors import UserError
from tts_core.text.markup.lexicon_tables import MAX_ENTRY_CHARS
from tts_core.text.words import is_spoken

_START = re.compile(rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*<(?:\?xml|!--|!DOCTYPE|(?:\w+:)?lexicon\s)")


def is_pls(content: bytes) -> bool:
    return _START.match(content[:1000].replace(b"\0", b"")) is not None  # UTF-16 has the zeros


def read_pls(content: bytes, source: str) -> dict[str, str]:
    """Gives each grapheme its first preferred pronunciation, or else its first, as PLS asks of a synthesizer."""
    root = _root(content, source)
    first: dict[str, str] = {}
    preferred: dict[str, str] = {}
    for number, lexeme in enumerate(root.iterfind("{*}lexeme"), 1):
        words = [_text(each).replace("’", "'") for each in lexeme.iterfind("{*}grapheme")]
        readings = [each for each in lexeme if _name(each) in ("phoneme", "alias") and is_spoken(_text(each))]
        if not (words and readings and all(0 < len(word) <= MAX_ENTRY_CHARS for word in words)):
            raise UserError(
                f"{source}, lexeme {number}: expected a <grapheme> of up to {MAX_ENTRY_CHARS} characters, "
                "and a <phoneme> or an <alias>"
            )
        reading = next((each for each in readings if each.get("prefer") == "true"), readings[0])
        said = _text(reading)
        if _name(reading) == "phoneme":
            if (alphabet := reading.get("alphabet") or root.get("alphabet", "ipa")).lower() != "ipa":
                raise UserError(
                    f"{source}: the phonemes of {words[0]!r} are in {alphabet[:40]}: give IPA or an <alias>"
                )
            said = f"/{said.strip('/')}/"
        for word in words:
            (preferred if reading.get("prefer") == "true" else first).setdefault(word, said)
    return first | preferred


def _root(content: bytes, source: str) -> ElementTree.Element:
    if b"<!DOCTYPE" in content.replace(b"\0", b""):
        raise UserError(f"{source} has a DOCTYPE, which could define entities: remove it")
    try:
        root = ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:  # the last two are for its encoding
        raise UserError(f"{source} is not well-formed PLS ({error}): correct it, and save it as UTF-8") from None
    if _name(root) != "lexicon":
        raise UserError(f"{source} is XML, but not a PLS <lexicon>")
    return root


def _name(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _text(element: ElementTree.Element) -> str:
    return " ".join(unicodedata.normalize("NFC", element.text or "").split())
