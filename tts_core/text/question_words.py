"""How a question begins that asks for more than yes or no, and so does not rise."""

TONAL_LANGUAGES = frozenset({"cmn", "hak", "my", "shn", "th", "vi", "yue"})
"""Those of espeak's languages in which a rise would change the last word."""

# The question words, and the words that often come before one. An underscore joins two that espeak does.
_WORDS = {
    "de": ("was wer wen wem wessen wo wohin woher wofür womit wann warum wieso weshalb wie welche", "und aber mit für"),
    "en": ("what who whom whose where when why how which", "and but so then in to for at with"),
    "es": ("qué quién quiénes dónde adónde cuándo cómo cuál cuáles cuánto cuánta", "y pero por para de a en con"),
    "fr": ("que quoi qui où quand pourquoi comment combien quel lequel qu'est-ce_que qu'est-ce", "et mais à de"),
    "it": ("che cosa cos'è chi dove dov'è quando perché come com'è qual quali quanto quanti", "e ma a di da con"),
    "nl": ("wat wie waar waarom wanneer hoe hoeveel welk", "en maar met voor"),
    "pl": ("co kto kogo gdzie dokąd skąd kiedy dlaczego czemu jak ile który która które", "a i ale o z"),
    "pt": ("que quem onde aonde quando como qual quais quanto quanta", "e mas o por de para em"),
    "ru": ("что кто кого кому где куда откуда когда почему зачем как какой какая какое какие сколько чей", "а и но"),
}


def open_question_starts(language: str) -> list[str]:
    words, leads = ([word.replace("_", " ") for word in each.split()] for each in _WORDS.get(language, ("", "")))
    return [*words, *(f"{lead} {word}" for lead in leads for word in words)]
