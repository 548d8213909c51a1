"""Calling espeak-ng, which is bundled with Piper, and finding its voice for a language code."""

import re
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from types import ModuleType

from tts_core.base.errors import UserError, require

_LANGUAGE_LINE = re.compile(r"(?m)^language[ \t]+(\S+)(?:[ \t]+(\d+))?")
_DEFAULT_PRIORITY = 5  # espeak's own; the voice with the lowest is preferred
_LANGUAGE_SWITCH = re.compile(r"\([^)]+\)")

_lock = threading.RLock()
_held_voices: list[str | None] = []  # espeak's voice, while a block of `holding_espeak` runs


@contextmanager
def holding_espeak() -> Iterator[None]:
    """Within this block a voice stays loaded until another is needed. Loading Russian takes as long as 30 sentences.

    Outside it, other code in the process, such as Piper, may have changed espeak's voice.
    """
    with _lock:
        is_outermost = not _held_voices
        if is_outermost:
            _held_voices.append(None)
        try:
            yield
        finally:
            if is_outermost:
                _held_voices.clear()


def _set_voice(name: str) -> None:
    with holding_espeak():
        if _held_voices[0] != name:
            _held_voices[0] = None
            _bridge().set_voice(name)
            _held_voices[0] = name


@lru_cache(maxsize=200_000)
def phonemize(clause: str, voice: str) -> str:
    """Returns the phonemes of a clause, without its closing mark. Any marks that espeak finds inside it are kept."""
    with holding_espeak():
        _set_voice(_loadable(voice))
        parts = _bridge().get_phonemes(clause.replace("\0", ""))
    marked = [phonemes + mark for phonemes, mark, _ in parts[:-1]] + [phonemes for phonemes, _, _ in parts[-1:]]
    return " ".join(unicodedata.normalize("NFD", _LANGUAGE_SWITCH.sub("", " ".join(marked))).split())


def voice_for(code: str) -> str | None:
    """Returns the name of the voice for a language code, dropping subtags until one fits, as de does for de-AT."""
    subtags = code.lower().replace("_", "-").split("-")
    prefixes = ("-".join(subtags[:count]) for count in range(len(subtags), 0, -1))
    return next((_voices()[prefix] for prefix in prefixes if prefix in _voices()), None)


@cache
def _loadable(voice: str) -> str:
    """Piper's bridge loads a voice by its name alone, so the other codes that a voice lists are looked up here."""
    code, plus, variant = voice.partition("+")
    name = voice if (found := voice_for(code)) is None else found + plus + variant
    try:
        _set_voice(name)
    except (RuntimeError, ValueError) as error:
        raise UserError(f"espeak has no voice {voice!r}: give --espeak-voice a code such as en-us, de or ru") from error
    return name


@cache
def _voices() -> dict[str, str]:
    """Returns the voice's name for each name, and for each language code that a voice file lists."""
    files = [path for path in (_piper().ESPEAK_DATA_DIR / "lang").rglob("*") if path.is_file()]
    listed = [
        (int(priority or _DEFAULT_PRIORITY), code.lower(), path.name.lower())
        for path in files
        for code, priority in _LANGUAGE_LINE.findall(path.read_text("utf-8", errors="replace"))
    ]
    names = {path.name.lower(): path.name.lower() for path in files}
    return {code: name for _, code, name in sorted(listed, reverse=True)} | names


@cache
def _bridge() -> ModuleType:
    _piper().EspeakPhonemizer()  # this loads espeak's data
    # The phonemizer itself is not used, since it runs two clauses together where it does not know the mark between.
    return require("piper.espeakbridge", "piper")


def _piper() -> ModuleType:
    return require("piper.phonemize_espeak", "piper")
