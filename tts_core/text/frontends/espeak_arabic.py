"""Short vowels for the Arabic words of numbers, times and money. espeak reads most of them as bare consonants."""

import re

_VOWELLED = """
صِفْر وَاحِد وَاحِدَة اِثْنَان اِثْنَا اِثْنَتَا إِحْدَى ثَلَاثَة أَرْبَعَة خَمْسَة سِتَّة سَبْعَة ثَمَانِيَة تِسْعَة عَشَرَة
ثَلَاث أَرْبَع خَمْس سِتّ سَبْع ثَمَانِي تِسْع عَشَر
عِشْرُون ثَلَاثُون أَرْبَعُون خَمْسُون سِتُّون سَبْعُون ثَمَانُون تِسْعُون
ثَلَاثُمِائَة أَرْبَعُمِائَة خَمْسُمِائَة سِتُّمِائَة سَبْعُمِائَة ثَمَانُمِائَة تِسْعُمِائَة مِائَة مِائَتَان بِالْمِئَة
أَلْف أَلْفَيْن آلَاف مِلْيُون مِلْيُونَان مَلَايِين مِلْيَار مِلْيَارَان مِلْيَارَات نَاقِص زَائِد فَاصِلَة نِصْف
الْأَوَّل الْحَادِي الثَّانِي الثَّالِث الرَّابِع الْخَامِس السَّادِس السَّابِع الثَّامِن التَّاسِع الْعَاشِر الْعِشْرُون الثَّلَاثُون
الْوَاحِدَة الْحَادِيَة الثَّانِيَة الثَّالِثَة الرَّابِعَة الْخَامِسَة السَّادِسَة السَّابِعَة الثَّامِنَة التَّاسِعَة الْعَاشِرَة
دَقِيقَة دَقَائِق دَرَجَة دَرَجَات مِئَوِيَّة دُولَار دُولَارَات رِيَال رِيَالَات دِرْهَم دَرَاهِم جُنَيْه جُنَيْهَات
"""
_RESPELLINGS = (
    ("مِائ", "مِئ"),  # these alifs are silent
    ("^بِال", "بِل"),
    ("ة$", ""),  # so is this, where no case ending follows
    ("([\u064e-\u0650])\u0651", "\u0651\\1"),  # espeak wants a doubling mark before its vowel
    ("^(ال.)\u0651", r"\1"),  # and doubles the letter after the article itself
)
_WORDS = {re.sub("[\u064b-\u0652]", "", word): word for word in _VOWELLED.split()}
_WORD = re.compile(rf"(?<![\w\u064b-\u0652])(و?)({'|'.join(_WORDS)})(?![\w\u064b-\u0652])")


def with_arabic_vowels(text: str) -> str:
    return _WORD.sub(lambda word: "وَ" * bool(word[1]) + _respelled(_WORDS[word[2]]), text)


def _respelled(word: str) -> str:
    for written, spoken in _RESPELLINGS:
        word = re.sub(written, spoken, word)
    return word
