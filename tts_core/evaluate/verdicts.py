"""A judgement in plain words, of a corpus before training or of a voice after it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from tts_core.base.encoding import parse_json
from tts_core.base.errors import UserError
from tts_core.base.files import read_text

Grade = Literal["good", "fair", "poor", "hopeless"]
GRADES: tuple[Grade, ...] = get_args(Grade)
CORPUS_VERDICT = "verdict.json"
"""The file beside corpus.html."""


@dataclass(frozen=True)
class Finding:
    topic: str
    grade: Grade
    text: str
    advice: str


@dataclass(frozen=True)
class Verdict:
    grade: Grade
    summary: str
    findings: Sequence[Finding]
    """The gravest first."""

    def lines(self) -> list[str]:
        return [self.summary, *(f"- {each.text} {each.advice}".rstrip() for each in self.findings)]


def read_verdict(path: Path) -> Verdict | None:
    """Returns None if the file is missing or damaged, since a verdict only explains other results."""
    try:
        stored = parse_json(read_text(path))
        return Verdict(stored["grade"], stored["summary"], [Finding(**each) for each in stored["findings"]])
    except (UserError, OSError, ValueError, KeyError, TypeError):
        return None
