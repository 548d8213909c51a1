"""Reading a lexicon from a table that a person typed, or saved from a spreadsheet."""

import csv
import logging
import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from tts_core.base.errors import UserError
from tts_core.text.frontends.ipa import as_espeak_writes, is_ipa
from tts_core.text.markup.lexicon_headers import seems_a_header, seems_an_entry
from tts_core.text.words import is_spoken

MAX_ENTRY_CHARS = 200
_DELIMITERS = "\t|=;,"
_ARROW = re.compile(r"(?<=\S)\s*(?:=+>|-+>|[→⇒]|==|:=)")
# These are also found inside entries, so one counts only if every line has it.
_LOOSE_SEPARATORS = (r":\s+", r"\s+[-–—]\s+", r"\s{2,}", r"\s(?=/.+/$|\S*[\u0250-\u02afˈˌː]\S*$)")
_COMMENT_LINE = re.compile(
    rf"""\s*"?(#(\s|#|$)(?![=|])|#[^{_DELIMITERS}]*$|//\s|sep=.\s*$|/\*.*\*/\s*$"""
    rf"|(;+ |% |-- |//)\w[^\t=|;]*$|\[[^{_DELIMITERS}]*\]\s*$)"
)
_COMMENT = re.compile(r"(?:\s#|^#(?!\S)|(?<!\S)//(?!\S)).*")
_INI_COMMENT = re.compile(r"\s;\s.*")
_WRITTEN_TITLE = re.compile(
    r"(?i)((the|written|original|source) )?(word|phrase|grapheme|term|text|written|original|from|name|spelling|entry"
    r"|abbreviation|abbr\.?|acronym|input|source|src|find|search|key|wort|begriff|mot|terme|palabra|palavra|parola"
    r"|woord|ord|słowo|slovo|слово|термин|kelime|单词|词语|原文|単語|表記|단어)s?( ?[(/].*| or \w+)?"
)
# A title that nobody would give as a respelling, and one that is also an ordinary word.
_SURE_SPOKEN_TITLE = re.compile(
    r"(?i)\b(pron[ou]+n[cz]|respell|phon[eé][mt]|fon[eé][mt]|ipa\b|sounds? like|how to say|(say|read|spoken) (it )?as"
    r"|aussprache|lautschrift|uitspraak|uttal|udtale|wymowa|výslovnost|telaffuz|произношени|транскрипци|вимова)"
    r"|发音|读音|拼音|発音|読み|발음"
)
_SPOKEN_TITLE = re.compile(
    r"(?i)(alias|replace(ment| with)?|spoken( form)?|say|to|reading|sound|speech|output|transcription|expansion|meaning"
    r"|full form|value|target|tgt|ersatz|замена|替换)s?"
)
_PHONEMES_TITLE = re.compile(r"(?i)\b(ipa\b|phon[eè]me|fonema|lautschrift)")
_IPA_LETTER = re.compile("[\u0250-\u02afˈˌː]")
_ARPABET = re.compile(r"(?=.*\b[AEIOU][AEHORWY][012])[A-Z]{1,2}[012]?( [A-Z]{1,2}[012]?)+")
_ALSO_IN_ALPHABETS = "əɛɔɓɗɖɣʋʒɲɨʉ"

log = logging.getLogger(__name__)


class _Row(NamedTuple):
    number: int
    cells: list[str]
    delimiter: str

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class _Columns(NamedTuple):
    written: int = 0
    spoken: tuple[int, ...] = (1,)
    """A row's first one that is not empty counts."""
    of_phonemes: tuple[int, ...] = ()


def read_table(content: str, source: str) -> dict[str, str]:
    rows = list(_rows(content, source))
    header, rows = _header(rows, source)
    columns, entries = header or _Columns(), dict[str, str]()
    has_ipa = any(_is_surely_ipa(row.cell(column)) for row in rows for column in columns.spoken)
    for row in rows:
        column = next(filter(row.cell, columns.spoken), columns.spoken[0])
        word, said = row.cell(columns.written), row.cell(column)
        is_stray = said.startswith(("=", ">")) or (not header and any(row.cells[2:]))
        if not (word and is_spoken(said)) or is_stray or len(word) > MAX_ENTRY_CHARS:
            raise UserError(
                f"{source}, line {row.number}: expected a word or phrase, a tab, and its respelling or /phonemes/, not "
                f"{row.cells!r:.80}. Use one separator throughout, and a header such as word,pronunciation to pick "
                "two of several columns"
            )
        if _ARPABET.fullmatch(said):
            raise UserError(f"{source}, line {row.number}: {said[:40]!r} is ARPAbet: give IPA or a respelling")
        if column in columns.of_phonemes or (has_ipa and _may_be_ipa(said)):
            said = f"/{said.strip('/[]')}/"
        elif _may_be_ipa(said) and not said.startswith("/"):
            log.warning("%s, line %d: %r is read as a respelling. Put IPA between slashes", source, row.number, said)
        if entries.setdefault(word.replace("’", "'"), said) != said:
            raise UserError(f"{source}, line {row.number}: {word!r} already has another entry: keep one")
    return entries


def _rows(content: str, source: str) -> Iterator[_Row]:
    lines = {number: line.lstrip("\ufeff") for number, line in enumerate(content.split("\n"), 1)}
    if any(len(line) > 10 * MAX_ENTRY_CHARS for line in lines.values()):
        raise UserError(f"{source} is not a lexicon: it has a line of over {10 * MAX_ENTRY_CHARS} characters")
    lines = {number: line for number, line in lines.items() if not (_is_empty(line) or _is_comment(line))}
    bare = [_with_equals_sign(_COMMENT.sub("", line).rstrip()) for line in lines.values()]
    delimiter = max(_DELIMITERS, key=lambda each: [sum(each in x for x in some) for some in (bare, lines.values())])
    loose = next((each for each in _LOOSE_SEPARATORS if all(re.search(each, line.strip()) for line in bare)), None)
    if loose and not all(delimiter in line for line in bare):
        delimiter, lines = "\t", {n: re.sub(loose, "\t", line.strip(), count=1) for n, line in lines.items()}
    for number, line in lines.items():
        line = _INI_COMMENT.sub("", _with_equals_sign(line)) if delimiter == "=" else line
        cells: list[str] = []
        for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != "\t")):
            kept = _COMMENT.sub("", cell) if cells else cell  # the written form may hold a #
            cells.append(" ".join(unicodedata.normalize("NFC", kept).split()))
            if kept != cell:
                break
        yield _Row(number, cells, delimiter)


def _is_empty(line: str) -> bool:
    """The rule under the header of a Markdown table counts as empty."""
    return not line.strip(f' "-:{_DELIMITERS}')


def _is_comment(line: str) -> bool:
    return _COMMENT_LINE.match(line) is not None and not line.startswith("#\t")


def _with_equals_sign(line: str) -> str:
    """Replaces an arrow that is the line's separator."""
    changed = _ARROW.sub("=", line, count=1)
    return changed if _COMMENT.sub("", changed).count("=") == 1 else line


def _header(rows: list[_Row], source: str) -> tuple[_Columns | None, list[_Row]]:
    """Returns the columns that a header names, and the rows of entries. Only titles may stand above a header."""
    index = next((index for index, row in enumerate(rows) if sum(map(bool, row.cells)) > 1), None)
    if index is None:
        return None, rows
    number, cells, delimiter = rows[index]
    titles = [re.sub("[_-]", " ", cell).strip(" :*") for cell in cells]
    written = [n for n, title in enumerate(titles) if _WRITTEN_TITLE.fullmatch(title)]
    sure = [n for n, title in enumerate(titles) if _SURE_SPOKEN_TITLE.search(title) and n not in written]
    spoken = sure or [n for n, title in enumerate(titles) if _SPOKEN_TITLE.fullmatch(title)]
    place, shown = f"{source}, line {number}", " and ".join(repr(cell[:40]) for cell in cells[:2])
    if not written and sure and sure[0] > 0 and not any(titles[2:]):
        log.info("%s: %s are read as a header", place, shown)
        written = [0]
    if written and spoken:
        columns = _Columns(written[0], tuple(spoken), tuple(n for n in spoken if _PHONEMES_TITLE.search(titles[n])))
        return columns, [row for row in rows[index:] if row.cells != cells]
    if titles[1].startswith("/") or _may_be_ipa(titles[1]) or any(cells[2:]) or not all(cells[:2]):
        return None, rows
    are_capitalised, is_half_known = all(title[:1].isupper() for title in titles[:2]), bool(written) or 1 in spoken
    others = [row for row in rows[index + 1 :] if row.cells != cells]
    is_entry = seems_an_entry(cells[0], cells[1]) and not (are_capitalised and is_half_known)
    if not is_entry and seems_a_header(cells[0], cells[1], [row.cell(1) for row in others]):
        log.warning("%s: %s are read as a header, since no reading below them has a capital", place, shown)
        return _Columns(), others
    reason = "only one is a known title" if is_half_known else "they are not known titles, and do not sound alike"
    cure = f"write word{delimiter}pronunciation in place of a header, or above an entry".replace("\t", "<TAB>")
    if is_entry:  # no list of titles is complete, so the user is always told
        log.info("%s: %s are read as an entry, not as a header", place, shown)
    elif are_capitalised and others and (is_half_known or delimiter != "="):
        raise UserError(f"{place}: {shown} may be a header or an entry, since {reason}: {cure}")
    else:
        log.warning("%s: %s are read as an entry, but may be a header, since %s: %s", place, shown, reason, cure)
    return None, rows


def _may_be_ipa(said: str) -> bool:
    return _IPA_LETTER.search(said) is not None and all(map(is_ipa, as_espeak_writes(said, "")))


def _is_surely_ipa(said: str) -> bool:
    has_own_letter = any(letter not in _ALSO_IN_ALPHABETS for letter in _IPA_LETTER.findall(said))
    return has_own_letter and not said.startswith("/") and _may_be_ipa(said)
