"""How far the recipe has come, and how long it will take, from what it prints."""

import re
from datetime import datetime
from typing import NamedTuple

from tts_core.tasks.voice_plans import adapting_plan

_STAGE = re.compile(r"^(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) Stage (\d+: .*)$", re.MULTILINE)
_BAR = re.compile(r"^(?:Training|Recognising): \d+/\d+ \w+ in ([\d:]+), ([\d:]+) left$", re.MULTILINE)
# The stage of run.sh with which each phase begins, and what the page calls that phase.
_PHASES = {
    "1: Prepare": "Preparing the recordings",
    "2: Train": "Learning the voice",
    "3: Average and export": "Testing",
}
_UPDATES_PER_S, _FINISHING_S, _LEAST_LEFT_S = 3.5, 90, 15


class Progress(NamedTuple):
    phase: str
    share: float
    left_s: float


def expected_s(speech_minutes: float) -> list[float]:
    """Returns a guess for each phase, on a few CPU cores."""
    training_s = adapting_plan(speech_minutes).steps / _UPDATES_PER_S
    return [30 + training_s / 6, training_s, _FINISHING_S]


def progress_of(output: str, now: float, speech_minutes: float, max_minutes: float | None) -> Progress:
    """`max_minutes` is the run's own limit, which its bar knows nothing of."""
    stages = [stage for stage in _STAGE.finditer(output) if stage[2] in _PHASES]
    began = [datetime.fromisoformat(stage[1]).timestamp() for stage in stages] or [now]
    phase, lengths_s = len(began) - 1, expected_s(speech_minutes)
    bars = _BAR.findall(output, stages[-1].end()) if phase else []  # preparation's cover only a part of it
    if bars and phase == 1:
        lengths_s[1] = min(sum(map(_seconds, bars[-1])), 60 * (max_minutes or float("inf")))
    recognising_s = _seconds(bars[-1][1]) if bars and phase == 2 else 0
    left_s = max(began[-1] + lengths_s[phase] - now, recognising_s, _LEAST_LEFT_S) + sum(lengths_s[phase + 1 :])
    spent_s = max(now - began[0], 0)
    return Progress(list(_PHASES.values())[phase], spent_s / (spent_s + left_s), left_s)


def _seconds(clock: str) -> int:
    return sum(int(part) * 60**place for place, part in enumerate(reversed(clock.split(":"))))
