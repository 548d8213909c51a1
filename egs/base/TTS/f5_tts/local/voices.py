"""The synthetic voices: Kokoro's own, and blends of two with another size, pitch, speed and microphone."""

import random
from dataclasses import dataclass, replace

LANGUAGE_SHARES = {"en": 0.5, "en-GB": 0.1, "es": 0.1, "fr": 0.1, "it": 0.1, "pt-BR": 0.1}
# The second letter of a name is the sex. English voices that Kokoro's maker grades below C are left out, and so is
# af_nicole, which whispers.
_STOCK = {
    "en": "af_heart af_bella af_sarah af_aoede af_kore af_alloy af_nova am_michael am_fenrir am_puck",
    "en-GB": "bf_emma bf_isabella bm_george bm_fable",
    "es": "ef_dora em_alex",
    "fr": "ff_siwis",
    "it": "if_sara im_nicola",
    "pt-BR": "pf_dora pm_alex",
}
_FEATURED = ("af_heart", "af_bella", "af_sarah", "bf_emma", "am_michael", "am_fenrir", "am_puck", "bm_george")
_FEATURED_SHARE = 1 / 60
_SIZES = {"f": (0.9, 1.15), "m": (0.85, 1.08)}
_PITCHES = {"f": (0.88, 1.1), "m": (0.75, 1.05)}
_EQ_BANDS = 6
_EQ_DB = 3.0


@dataclass(frozen=True)
class Voice:
    name: str
    language: str
    blend: dict[str, float]
    share: float = 0.0
    """The voice's part of the corpus's hours."""
    size: float = 1.0
    """Resampling multiplies every frequency by this, as a shorter vocal tract does."""
    pitch: float = 1.0
    """The teacher's pitch is multiplied by this, before the resampling."""
    speed: float = 1.0
    eq_db: tuple[float, ...] = ()


def make_voices(count: int) -> list[Voice]:
    """Returns about `count` voices, or only the stock ones if they are more."""
    voices = []
    for language, share in LANGUAGE_SHARES.items():
        stock = [Voice(name, language, {name: 1.0}) for name in _STOCK[language].split()]
        blends = [_blend(language, number) for number in range(round(count * share) - len(stock))]
        featured = [replace(voice, share=_FEATURED_SHARE) for voice in stock if voice.name in _FEATURED]
        others = [voice for voice in stock + blends if voice.name not in _FEATURED]
        each = (share - len(featured) * _FEATURED_SHARE) / len(others)
        voices += featured + [replace(voice, share=each) for voice in others]
    return voices


def _blend(language: str, number: int) -> Voice:
    sex = "mf"[number % 2]
    name = f"{language.lower()}_{sex}{number:03}"
    rng = random.Random(name)
    everyone = [each for names in _STOCK.values() for each in names.split() if each[1] == sex]
    natives = [each for each in _STOCK[language].split() if each[1] == sex] or ["em_alex", "im_nicola", "pm_alex"]
    first = rng.choice(natives)
    second = rng.choice([each for each in everyone if each != first])
    weight = round(rng.uniform(0.5, 0.9), 2)  # the native voice leads, to keep the accent
    size, pitch = (round(rng.uniform(*ranges[sex]), 2) for ranges in (_SIZES, _PITCHES))
    # Resampling changes the speed too, and the teacher can make up for only so much.
    speed = round(rng.uniform(max(0.85, 0.85 * size), min(1.15, 1.15 * size)), 2)
    eq_db = tuple(round(rng.uniform(-_EQ_DB, _EQ_DB), 1) for _ in range(_EQ_BANDS))
    return Voice(name, language, {first: weight, second: round(1 - weight, 2)}, 0.0, size, pitch, speed, eq_db)
