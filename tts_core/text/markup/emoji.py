"""Emoji and ornaments, which are silent."""

from collections.abc import Container

import regex

from tts_core.text.markup.spans import GAP

# Those that are ordinary signs of print, unless a variation selector makes them pictures, are left to be read.
_ORNAMENTS = "✓✗✘☐☒★☆✦✧❖●■◆►➤➢\u2500-\u259f"  # the range draws boxes
_PICTURE = rf"(?:(?![©®™‼⁉↔])[\p{{ExtPict}}\p{{RI}}\p{{Emoji_Modifier}}{_ORNAMENTS}]|↔\ufe0f)"
EMOJI = regex.compile(
    rf"{_PICTURE}(?:[\p{{Emoji_Modifier}}\p{{Regional_Indicator}}\ufe0e\ufe0f\U000e0020-\U000e007f]|\u200d{_PICTURE}?)*"
    r"|[#*]\ufe0f?\u20e3|\ufe0f?\u20e3|(?<![\w:]):(?:[a-z][a-z_]{2,30}|[+-]1):(?![\w:])"
)


def without_emoji(text: str, kept: Container[str] = ()) -> str:
    """`kept` are those that a lexicon gives a reading."""
    return EMOJI.sub(lambda match: match[0] if match[0] in kept else GAP, text)
