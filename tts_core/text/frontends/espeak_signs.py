"""Signs that espeak would pass over in silence, or read in English, where it reads the digits itself."""

import re
from functools import cache

from tts_core.text.frontends.espeak_library import phonemize
from tts_core.text.spelling import can_spell_out, spell_out
from tts_core.text.spelling.cldr.locale import Locale
from tts_core.text.spelling.cldr.spelling import spell_signs
from tts_core.text.spelling.rules import Match, with_plain_digits

_TWO_NUMBERS = re.compile(r"(?<!\d)(\d++)([.,:/])(?=(\d+))")
_DECIMAL = re.compile(r"(?<![\d.,])(\d++)([.,])(\d++)(?![.,]\d)")
_STAND_INS = {".": ", ", ",": ", ", ":": ": ", "/": " slash "}


def with_signs_as_words(text: str, voice: str) -> str:
    """Returns the text with words for its minus signs, currencies and units, and with no separator left unheard."""
    code = voice.partition("+")[0].replace("_", "-")
    if code.startswith(("en", "cmn", "zh")):  # these have rules of their own, which the user has turned off
        return text

    def decimal(match: Match) -> str:
        whole, mark, places = match.groups()
        own = Locale(code).decimal_mark
        if _is_heard(mark, voice) or (mark != own and (mark == "," or len(places) > 1)):  # a list, or a time
            return match[0]
        return spell_out(whole + own + places, code) if can_spell_out(code) else f"{whole} point {places}"

    def separated(match: Match) -> str:
        is_grouped = match[2] in ".," and len(match[3]) == 3
        return match[0] if is_grouped or _is_heard(match[2], voice) else match[1] + _STAND_INS[match[2]]

    spelled = spell_signs(with_plain_digits(text), code)
    return " ".join(_TWO_NUMBERS.sub(separated, _DECIMAL.sub(decimal, spelled)).split())


@cache
def _is_heard(separator: str, voice: str) -> bool:
    apart, joined = (re.sub("[ˈˌː ]", "", phonemize(f"2{gap}7", voice)) for gap in (" ", separator))
    return len(joined) > len(apart)
