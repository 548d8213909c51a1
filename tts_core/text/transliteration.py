"""Writing a word in another script, by ICU's transforms."""

import ctypes
import re
import threading
from functools import cache

import icu4py
import icu4py.messageformat
from anyascii import anyascii

from tts_core.text.words import HAN

# ICU's own romanisations are reversible, and tell sounds apart by accents alone. These write them as English does.
_TO_LATIN = (
    "::NFC; ::[іїєґІЇЄҐ] Ukrainian-Latin/BGN; ::Russian-Latin/BGN; ::Greek-Latin/UNGEGN; ::Any-Latin; ::Lower; ::NFC;"
)
_DIGRAPHS = str.maketrans({"š": "sh", "ś": "sh", "ş": "sh", "č": "ch", "ž": "zh", "ʿ": "a", "ʾ": "a"})
_AS_ONE_LETTER = {"sh": "š", "ch": "č", "zh": "ž", "kh": "h", "ph": "f", "th": "t", "ck": "k", "x": "ks", "w": "v"}
_ABJAD = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_INDIC = re.compile("[\u0900-\u0dff]")
_SILENT_FINAL_VOWEL = re.compile("[^\u094d][\u0915-\u0939]$")  # Devanagari's, after a single consonant
_CONSONANT = "(?:[cdgkstz]h|(?!(?<=[cdgkstz])h)[b-df-hj-np-tv-z])"
_BEFORE_A_CONSONANT = re.compile(f"({_CONSONANT})(?={_CONSONANT})")

_lock = threading.Lock()  # a transform may not be shared between threads


def romanized(word: str) -> str:
    """Returns the word in the letters a to z, with enough vowels to be said."""
    latin = _transformed(word, _TO_LATIN)
    if _INDIC.search(word):
        latin = re.sub("c(?!h)", "ch", latin).replace("r\u0325", "ri").replace("ṣ", "sh")
    latin = anyascii(latin if latin == word.lower() else latin.translate(_DIGRAPHS))  # also the scripts that ICU lacks
    latin = re.sub("[^a-z ]", "", latin.lower()).strip()
    if _SILENT_FINAL_VOWEL.search(word):
        latin = latin.removesuffix("a")
    if re.match(f"[{HAN}]", word):
        latin = latin.replace("x", "sh").replace("q", "ch")
    if _ABJAD.search(word):  # these scripts leave out short vowels, and write long ones as consonants
        latin = re.sub("(?<=[^aeiou])[wy](?![aeiou])", lambda match: "u" if match[0] == "w" else "i", latin)
        latin = _BEFORE_A_CONSONANT.sub(r"\1a", latin)
    return latin + "a" if latin and not re.search("[aeiouy]", latin) else latin


def from_latin(latin: str, script: str) -> str:
    """`script` is as in the names of Unicode's letters, such as CYRILLIC. The result is empty if ICU lacks it."""
    if script == "CYRILLIC":
        latin = re.sub("|".join(_AS_ONE_LETTER), lambda match: _AS_ONE_LETTER[match[0]], latin)
        latin = re.sub("c(?![eiy])|q", "k", latin).replace("j", "dž")
        latin = re.sub("y(?=[aeou])|(?<=[aeiou])y", "j", latin).replace("y", "i")
    return _transformed(latin, f"::Latin-{script};")


def _transformed(text: str, rules: str) -> str:
    units = text.encode("utf-16-le")
    capacity = 8 * len(units) + 16
    buffer = ctypes.create_string_buffer(units, 2 * capacity)
    length, limit, status = ctypes.c_int32(len(units) // 2), ctypes.c_int32(len(units) // 2), ctypes.c_int(0)
    with _lock:
        if not (transform := _transform(rules)):
            return ""
        size, end, error = map(ctypes.byref, (length, limit, status))
        _function("utrans_transUChars")(transform, buffer, size, capacity, 0, end, error)
    return buffer.raw[: 2 * length.value].decode("utf-16-le") if status.value <= 0 else ""


@cache
def _transform(rules: str) -> ctypes.c_void_p:
    name, units, status = "x".encode("utf-16-le"), rules.encode("utf-16-le"), ctypes.c_int(0)
    open_transform = _function("utrans_openU")
    open_transform.restype = ctypes.c_void_p
    return ctypes.c_void_p(open_transform(name, 1, 0, units, len(units) // 2, None, ctypes.byref(status)))


@cache
def _function(name: str) -> "ctypes._NamedFuncPointer":
    """icu4py ships all of ICU but does not wrap its transforms, so they are found through a module that links it."""
    return ctypes.CDLL(icu4py.messageformat.__file__)[f"{name}_{icu4py.icu_version_info[0]}"]
