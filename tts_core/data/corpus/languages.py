"""Checking the language column."""

import logging
from dataclasses import replace

from tts_core.data.corpus.rows import Row
from tts_core.text.frontends.language_codes import standard_code

log = logging.getLogger(__name__)


def with_language_codes(rows: list[Row]) -> list[Row]:
    """Returns the rows with each code in its usual form. A row whose language is not a code is rejected.

    One name on every row, such as "English", tells no rows apart, and is only dropped.
    """
    codes = {written: standard_code(written) for written in {row.language for row in rows} if written}
    if len(codes) == 1 and not any(codes.values()) and all(row.language or row.fault for row in rows):
        log.warning("%s: the language %r is not a code such as en or pt-BR, and is ignored", rows[0].source, *codes)
        return [replace(row, language=None) for row in rows]

    def checked(row: Row) -> Row:
        if not row.language:
            return row
        if code := codes[row.language]:
            return replace(row, language=code)
        return row.rejected("not a language code", f"{row.language[:40]!r}: give one such as en, de or pt-BR")

    return list(map(checked, rows))
