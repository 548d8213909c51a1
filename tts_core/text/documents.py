"""Files that people take for text, such as a PDF, each with a way to convert it."""

import re
import shlex
from pathlib import Path

from tts_core.base.errors import UserError

HEAD_BYTES = 2**22
"""The kind of a file is told from this much of it."""
_PANDOC = "pandoc {} -t gfm -o text.md"
# Each kind of document, by its first bytes, with a command that makes text of it.
_DOCUMENTS = {
    "a PDF": (rb"\s*%PDF-\d", "pdftotext {} text.txt"),
    "a Word document": (rb"PK\x03\x04.*word/(?:document|_rels/)", _PANDOC),
    "an EPUB": (rb"PK\x03\x04.*(?:application/epub|META-INF/container\.xml)", _PANDOC),
    "an OpenDocument file": (rb"PK\x03\x04.*opendocument\.text", _PANDOC),
    "an Excel workbook": (rb"PK\x03\x04.*xl/(?:workbook|_rels/)", "soffice --headless --convert-to csv {}"),
    "an old Word or Office document": (rb"\xd0\xcf\x11\xe0", "soffice --headless --convert-to txt {}"),
    "an RTF document": (rb"\{\\rtf", _PANDOC),
    "a Kindle book": (rb".{60}BOOKMOBI", "ebook-convert {} text.txt"),
    "a ZIP archive": (rb"PK\x03\x04", "unzip {}"),
}


def check_not_a_document(head: bytes, name: str | Path) -> None:
    for kind, (signature, command) in _DOCUMENTS.items():
        if re.match(signature, head[:HEAD_BYTES], re.DOTALL):
            source = shlex.quote(str(name)) if Path(name).is_file() else "FILE"
            raise UserError(f"{name} is {kind}, not text: convert it first, as with {command.format(source)}")
