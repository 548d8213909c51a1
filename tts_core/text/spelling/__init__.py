"""Text normalisation: numbers, symbols and abbreviations become words. Everything else is left exactly as it is."""

from tts_core.text.spelling.by_language import can_spell_out, check_spell_out, language_of, spell_out

__all__ = ["can_spell_out", "check_spell_out", "language_of", "spell_out"]
