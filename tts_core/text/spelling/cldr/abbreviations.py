"""Abbreviations, and a table's other rewrites."""

import re
from functools import partial

from tts_core.text.spelling.cldr.table import CAPITAL, Table
from tts_core.text.spelling.rules import Match, Rule, table


def abbreviation_rules(language: Table) -> list[Rule]:
    def rewritten(match: Match, template: str) -> str:
        return match.expand(template) + language.stop(match, before_capitals=True)

    def listed(entries: str, following: str, may_close: bool = False) -> Rule:
        words = table(entries)
        words = {each[0].upper() + each[1:]: said for each, said in words.items() if len(each) > 2} | words
        forms = (re.sub(r"\\\.(?=.)", r"\\. ?", re.escape(each)) for each in sorted(words, key=len, reverse=True))
        return (
            rf"(?<![^\W\d])(?<![/-])(?<![^\W\d]\.)(?:{'|'.join(forms) or '(?!)'}){following}",
            lambda match: words[match[0].replace(" ", "")] + language.stop(match, before_capitals=may_close),
        )

    return [
        *((language.pattern(each), partial(rewritten, template=new)) for each, new in language.rewrites.items()),
        listed(language.closing_abbreviations, r"(?!\w)", may_close=True),
        listed(language.abbreviations, r"(?!\w)"),
        listed(language.titles, rf"(?= {CAPITAL}| (?:de|van|von|da|di|dr|hab|inż)\b)"),
        listed(language.labels, r"(?= ?\d| [IVX]+\b)"),
    ]
