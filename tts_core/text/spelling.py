"""Numbers, dates and abbreviations as English or Chinese words."""

import re
from typing import Literal

from tts_core.errors import require
from tts_core.text.words import HAN


def spell_out(text: str, language: Literal["en", "zh", "auto"]) -> str:
    if language == "auto":
        language = "zh" if re.search(f"[{HAN}]", text) else "en"
    return require("wetext", "text").Normalizer(lang=language, operator="tn").normalize(text)
