"""The answers that listeners saved from a blind test, and who won by them."""

import logging
import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist, fmean
from typing import NamedTuple

from tts_core.base.encoding import parse_json
from tts_core.base.errors import UserError
from tts_core.base.files import read_text
from tts_core.evaluate.significance import CONFIDENCE

Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
MIN_SENTENCES = 6  # the fewest with which one listener's interval can exclude a half
MIN_GROUPS = 5  # fewer listeners cannot show how much listeners differ
MAX_FILE_BYTES = 2**20
CHOICES = ("baseline", "other", "neither")

log = logging.getLogger(__name__)


class Answer(NamedTuple):
    listener: str
    run: int
    sentence: str
    choice: str


class Sheet(NamedTuple):
    """One saved file."""

    test: str
    runs: list[str]
    listener: str
    answers: list[Answer]


@dataclass(frozen=True)
class Preference:
    baseline: str
    other: str
    answers: Sequence[Answer]

    @property
    def decided(self) -> list[Answer]:
        return [each for each in self.answers if each.choice != "neither"]

    @property
    def share(self) -> float:
        """The share of the preferences that went to the other run."""
        return fmean(each.choice == "other" for each in self.decided)

    @property
    def bounds(self) -> tuple[float, float]:
        """Answers of one listener, or about one sentence, are alike, and so count for fewer independent ones."""
        decided = self.decided
        design_effect = 1 + self._surplus([each.sentence for each in decided])
        design_effect += self._surplus([each.listener for each in decided])
        return wilson(self.share, len(decided) / design_effect)

    def _surplus(self, groups: Sequence[Hashable]) -> float:
        """Returns by how much the share's cluster-robust variance exceeds that of independent answers, as a ratio."""
        share, residuals = self.share, defaultdict[Hashable, float](float)
        for group, answer in zip(groups, self.decided, strict=True):
            residuals[group] += (answer.choice == "other") - share
        if not MIN_GROUPS <= (count := len(residuals)) < len(groups) or share in (0, 1):
            return 0.0
        ratio = count / (count - 1) * sum(each**2 for each in residuals.values()) / (len(groups) * share * (1 - share))
        # Few groups give a rough estimate, for which Student's t takes the place of the normal quantile.
        t_over_z = 1 + (Z**2 + 1) / (4 * (count - 1)) + (5 * Z**4 + 16 * Z**2 + 3) / (96 * (count - 1) ** 2)
        return max(0, ratio - 1) * t_over_z**2

    def lines(self) -> list[str]:
        lost, won, tied = (sum(each.choice == choice for each in self.answers) for choice in CHOICES)
        listeners = len({each.listener for each in self.answers})
        lines = [
            f"{self.other} against {self.baseline}, by {listeners} listener{'s' * (listeners != 1)}",
            f"Preferred: {self.other} {won}, {self.baseline} {lost}, neither {tied}.",
        ]
        if not self.decided:
            return [*lines, "No winner: no answer prefers either."]
        low, high = self.bounds
        lines.append(f"{self.other} has {self.share:.0%} of the preferences (95% interval {low:.0%} to {high:.0%}).")
        if len({each.sentence for each in self.decided}) < MIN_SENTENCES:
            return [*lines, f"No winner: it takes preferences on at least {MIN_SENTENCES} sentences."]
        winner = self.other if low > 0.5 else self.baseline if high < 0.5 else None
        return [*lines, f"{winner} wins." if winner else "No winner: the difference could be chance."]


def wilson(share: float, count: float) -> tuple[float, float]:
    """Returns Wilson's score interval with a continuity correction. The page computes the same."""

    def bound(sign: int) -> float:
        shifted = min(1, max(0, share + sign / (2 * count)))
        spread = Z * math.sqrt(shifted * (1 - shifted) / count + Z**2 / (4 * count**2))
        return min(1, max(0, (shifted + Z**2 / (2 * count) + sign * spread) / (1 + Z**2 / count)))

    return bound(-1), bound(1)


def merged_preferences(paths: Sequence[Path]) -> list[Preference]:
    """A listener who saved several times counts once, with the most answers, or else the file that is named last."""
    sheets: dict[str, Sheet] = {}
    for path in paths:
        sheet = _read_sheet(path)
        if sheets and (sheet.test, sheet.runs) != next((each.test, each.runs) for each in sheets.values()):
            raise UserError(f"{path} answers another test than {paths[0]}: merge the answers to one page")
        if sheet.listener in sheets:
            log.info("%s is from the same listener as an earlier file, who counts once", path)
        sheets[sheet.listener] = max(sheet, sheets.get(sheet.listener, sheet), key=lambda each: len(each.answers))
    answers, (baseline, *others) = [answer for each in sheets.values() for answer in each.answers], sheet.runs
    return [
        Preference(baseline, other, [each for each in answers if each.run == number])
        for number, other in enumerate(others, start=1)
    ]


def _read_sheet(path: Path) -> Sheet:
    refusal = UserError(f"{path} is not a file of answers: give those that the page's button Save answers wrote")
    if path.is_file() and path.stat().st_size > MAX_FILE_BYTES:
        raise refusal
    try:
        saved = parse_json(read_text(path))
        runs, listener = [str(name) for name in saved["runs"]], str(saved["listener"])
        choices = {(each["run"], str(each["id"])): each["choice"] for each in saved["answers"]}
        if len(runs) < 2 or not all(
            run in range(1, len(runs)) and choice in CHOICES for (run, _), choice in choices.items()
        ):
            raise refusal
        return Sheet(
            str(saved["test"]), runs, listener, [Answer(listener, *key, each) for key, each in choices.items()]
        )
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise refusal from error
