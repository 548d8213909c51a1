"""Reading each number in the form that the words around it call for."""

import re
from functools import cached_property

from tts_core.text.spelling.cldr.notation import NUMBER, QUANTITY, RANGE
from tts_core.text.spelling.cldr.table import Table
from tts_core.text.spelling.numerals import MAX_DIGITS, number_words
from tts_core.text.spelling.roman import ROMAN_NUMERAL, roman_value
from tts_core.text.spelling.rules import Match, Rule, follows, table

_CONTEXT_CHARS = 40
_CONTEXT_WORDS = 5
_NOT_IN_CONTEXT = str.maketrans("", "", "<>−+")
_CODE_DIGITS = 10  # a number as long as this, written without groups, is no amount


class Cues:
    """Patterns for a number's context, such as "am <3.> Mai", each with what it settles."""

    def __init__(self, cues: dict[str, str], language: Table) -> None:
        edge = r"(?:(?<!\w)|(?!\w))"
        self._cues = [(re.compile(f"(?i){edge}(?:{language.pattern(cue)}){edge}"), to) for cue, to in cues.items()]

    def __call__(self, context: str) -> str | None:
        return next((settled for cue, settled in self._cues if cue.search(context)), None)


class Numbers:
    def __init__(self, language: Table) -> None:
        self._table, self._locale = language, language.locale
        self._signs, self._denominators = table(language.signs), table(language.denominators)
        self._form, self._gender, self.case = (
            Cues(cues, language) for cues in (language.forms, language.genders, language.cases)
        )

    @property
    def rule(self) -> Rule:
        ending = rf"(?:{self._table.endings})(?!\w)"
        roman = rf"(?<![\w-])(?:[IVX]{{1,7}}|[ivx]{{2,7}})(?={ending}|(?![\w'’]))"
        prefix = self._table.pattern(r"(?:\b{prefix})?")  # a word that is written on to the next, as in Arabic
        return rf"(?P<prefix>{prefix})(?P<number>{QUANTITY}|{roman})(?P<ending>{ending})?", self._prefixed

    def context(self, match: Match, written: str, end: int) -> str:
        """Returns `written` in angle brackets, between the text before the match and the text from `end`.

        The other number of a range or a pair is left out, so that both see the same preposition and the same noun.
        """
        start, (partner_before, partner_after) = match.start(), self._partners
        before = match.string[max(start - _CONTEXT_CHARS, 0) : start].translate(_NOT_IN_CONTEXT)
        after = match.string[end : end + _CONTEXT_CHARS].translate(_NOT_IN_CONTEXT)
        before = " ".join(partner_before.sub("", before).split(" ")[-_CONTEXT_WORDS:])
        after = " ".join(partner_after.sub("", after).split(" ")[:_CONTEXT_WORDS])
        return f"{before}<{written}>{after}"

    def words(self, value: float, rule_set: str = "numbering") -> str:
        """A second word in `rule_set` is only for repairs to match."""
        words = number_words(value, self._locale.code, rule_set.split()[0])
        words = self.repaired(words, rule_set)
        return words.replace("{100}", self.words(100, rule_set)) if "{100}" in words else words

    def repaired(self, words: str, rule_set: str) -> str:
        for rule_sets, wrong, right in self._table.repairs:
            if re.search(rule_sets, rule_set):
                words = re.sub(wrong, right, words)
        return words

    def digits(self, written: str, longest_whole: int = 0) -> str:
        """Reads digit by digit, or as leading zeros and one number if there are at most `longest_whole` digits."""
        whole = written.lstrip("0") if len(written) <= longest_whole else ""
        return self._joined(*(self.words(int(each)) for each in (*written.removesuffix(whole), whole) if each))

    def plain(self, written: str) -> str:
        whole, mark, places = re.sub("[.,]", ".", written).partition(".")
        digits = whole.replace("_", "")
        is_code = whole.startswith("0") or (len(whole) >= _CODE_DIGITS and "_" not in whole and whole[-3:] != "000")
        said = self.digits(digits) if is_code or len(digits) > MAX_DIGITS else self.words(int(digits))
        if not mark:
            return said
        mark = written[len(whole)]
        is_decimal = mark == self._locale.decimal_mark
        if point := self._signs.get("point" if is_decimal else {".": "dot", ",": "comma"}[mark]):
            return self._joined(said, point, self.digits(places, self._table.longest_places))
        if mark == "," and not is_decimal:
            return f"{said}, {self.plain(places)}"
        if not self._locale.point_word and len(digits + places) <= MAX_DIGITS:
            return self.words(float(f"{digits}.{places}"))
        return self._joined(said, self._locale.point_word or mark, self.digits(places, self._table.longest_places))

    def plural_form(self, forms: str, value: float) -> str:
        """Chooses from forms written as "one/other" or "one/few/many/fraction"."""
        choices, plural = forms.split("/"), self._locale.plural(value)
        index = {"one": 0, "few": 1, "many": 2}.get(plural, -1) if len(choices) > 2 else -(plural != "one")
        return choices[index]

    def _prefixed(self, match: Match) -> str | None:
        return (said := self._read(match)) and match["prefix"] + said

    def _read(self, match: Match) -> str | None:
        written, ending = match["number"], match["ending"] or ""
        is_roman = written.isalpha()
        if is_roman and not re.fullmatch(ROMAN_NUMERAL, written.lower()):
            return None
        if len(written) <= MAX_DIGITS and not follows(match, r"[A-Za-zА-Яа-я]-|[A-Za-z]"):  # not MP3 or COVID-19
            if ending and (said := self._cued(written, self.context(match, written + ending, match.end()))):
                return said if said.endswith(",") else said + self._table.stop(match)
            if said := self._cued(written, self.context(match, written, match.end("number"))):
                return said + ending
        if is_roman:
            return None
        return (self._fraction(written, match) if "/" in written else self.plain(written)) + ending

    def _cued(self, written: str, context: str) -> str | None:
        if (form := self._form(context)) is None:
            return None
        value = roman_value(written) if written.isalpha() else float(re.split("[ /]", written)[0].replace(",", "."))
        return self._filled(form, value, context)

    def _filled(self, form: str, value: float, context: str) -> str:
        """Puts the value in each rule set that `form` names in braces."""
        gender, case = self._gender(context) or "masculine", self.case(context)
        form = form.replace("GENDER", gender).replace("-CASE", f"-{case}" if case else "")
        return re.sub(r"\{(.+?)\}", lambda rule_set: self.words(value, rule_set[1]), form)

    def _fraction(self, written: str, match: Match) -> str:
        *whole, numerator, denominator = map(int, re.split("[ /]", written))
        if self._table.fraction and numerator < denominator:
            context, (rule_set, forms) = self.context(match, written, match.end()), self._table.fraction
            form = self.plural_form(self._denominators.get(str(denominator), forms), numerator)
            said = f"{self._filled(rule_set, numerator, context)} {self._filled(form, denominator, context)}"
        else:
            said = self._joined(self.words(numerator), self._signs.get("/", "/"), self.words(denominator))
        return self._joined(self.words(whole[0]), self._signs.get("and", ""), said) if whole else said

    def _joined(self, *words: str) -> str:
        return (" " if self._locale.language != "ja" else "").join(filter(None, words))

    @cached_property
    def _partners(self) -> tuple[re.Pattern[str], re.Pattern[str]]:
        number = rf"(?<![\d_])(?:{NUMBER}|\b[IVX]+)(?:{self._table.endings})?"
        before, after = (self._table.pattern(f"(?:{RANGE}| {joins} )") for joins in ("{and}", "(?:{and}|{to})"))
        return re.compile(f"{number}{before}$"), re.compile(rf"^{after}{number}(?!\w)")
