"""Whether one scored run differs from another by more than chance, and the page that plays them side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.evaluate.measures import MEASURES, NO_LISTENER, Entry, Measure
from tts_core.evaluate.pages import MAX_ROWS, relative_url, write_page
from tts_core.evaluate.runs import Run
from tts_core.evaluate.significance import CONFIDENCE, interval, p_value, pooled

MIN_UTTERANCES = 6  # with fewer, even a run that wins every utterance does so by chance more than once in 20 times
TITLE = "Comparison of"
CAUTION = (
    "Brackets hold paired 95% intervals. They are too narrow for few utterances, so a verdict also needs a "
    "permutation test to agree.\nOf 20 measures that do not really differ, about one will seem to.\n" + NO_LISTENER
)


@dataclass(frozen=True)
class Difference:
    measure: Measure
    before: float
    after: float
    bounds: tuple[float, float] | None
    is_beyond_chance: bool
    num_utterances: int

    @property
    def verdict(self) -> str:
        if not self.is_beyond_chance:
            return "could be chance" if self.num_utterances >= MIN_UTTERANCES else "too few to tell"
        direction = "higher" if self.after > self.before else "lower"
        if self.measure.better is None:
            return direction
        return "better" if direction == self.measure.better else "worse"


@dataclass(frozen=True)
class Contrast:
    baseline: Run
    run: Run
    differences: Sequence[Difference]
    notes: Sequence[str]

    @property
    def conclusion(self) -> str:
        found = [f"{each.measure.title} is {each.verdict}" for each in self.differences if each.is_beyond_chance]
        if found:
            return f"Beyond chance: {'; '.join(found)}."
        if all(each.num_utterances < MIN_UTTERANCES for each in self.differences):
            return f"There are too few utterances to tell: it takes at least {MIN_UTTERANCES}."
        return "No difference is beyond chance. A small one may show with more utterances."

    def table(self) -> list[list[str]]:
        rows = [["", "baseline", "this run", "difference", "utterances", "verdict"]]
        for each in self.differences:
            show = each.measure.show
            change = show(each.after - each.before, each.bounds, sign="+")
            rows.append(
                [
                    each.measure.title,
                    show(each.before),
                    show(each.after),
                    change,
                    str(each.num_utterances),
                    each.verdict,
                ]
            )
        return rows


def contrast(baseline: Run, run: Run) -> Contrast:
    """Compares the runs on the utterances that have the same id and text in both."""
    pairs = [(entry, run.utterances[key]) for key, entry in baseline.utterances.items() if key in run.utterances]
    if not pairs:
        raise UserError(f"{baseline.name} and {run.name} have no utterance in common: synthesize the same --input")
    notes, differences = [], []
    if unpaired := len(baseline.utterances) + len(run.utterances) - 2 * len(pairs):
        notes.append(f"Utterances that only one of the runs has are left out: {unpaired}.")
    left_out: dict[str, list[str]] = {}
    for measure in MEASURES:
        covered = [pair for pair in pairs if all(map(measure.covers, pair))]
        unequal = [name for name in measure.depends_on if baseline.settings.get(name) != run.settings.get(name)]
        if covered and not unequal:
            differences.append(_difference(measure, covered))
        elif covered:
            left_out.setdefault(f"the runs were scored with a different {' and '.join(unequal)}", []).append(
                measure.title
            )
        elif any(measure.covers(entry) for pair in pairs for entry in pair):
            left_out.setdefault("no utterance has them in both runs", []).append(measure.title)
    notes += [f"Left out, since {reason}: {'; '.join(titles)}." for reason, titles in left_out.items()]
    if not differences:
        raise UserError(f"{baseline.name} and {run.name} have no measure in common: score both with the same flags")
    return Contrast(baseline, run, differences, notes)


def write_comparison(path: Path, contrasts: Sequence[Contrast]) -> None:
    runs = [contrasts[0].baseline, *(each.run for each in contrasts)]
    groups = [[(run, run.utterances[key]) for run in runs if key in run.utterances] for key in runs[0].utterances]
    groups = sorted((group for group in groups if len(group) > 1), key=_disagreement, reverse=True)
    rows = [(group[0][1], _players(group, path.parent)) for group in groups[:MAX_ROWS]]
    title = f"{TITLE} {len(runs)} runs"
    write_page(
        path, "compare.html", title=title, contrasts=contrasts, rows=rows, num_utterances=len(groups), caution=CAUTION
    )


def _difference(measure: Measure, pairs: Sequence[tuple[Entry, Entry]]) -> Difference:
    before, after = (measure.terms(side) for side in zip(*pairs, strict=True))
    bounds = interval(after, before)
    # A bootstrap interval of few utterances is too narrow, so the permutation test must agree.
    is_beyond_chance = bounds is not None and bounds[0] * bounds[1] > 0 and p_value(after, before) < 1 - CONFIDENCE
    return Difference(measure, float(pooled(before)), float(pooled(after)), bounds, is_beyond_chance, len(pairs))


def _disagreement(group: Sequence[tuple[Run, Entry]]) -> list[float]:
    values = ([entry.get(key) or 0 for _, entry in group] for key in ("word_errors", "quality", "mel_distance"))
    return [max(each) - min(each) for each in values]


def _players(group: Sequence[tuple[Run, Entry]], page_folder: Path) -> list[tuple[str, Entry, str | None]]:
    def player(name: str, scores: Entry, folder: Path) -> tuple[str, Entry, str | None]:
        audio = folder / f"{group[0][1]['id']}.wav"
        has_audio = scores.get("status") != "failed" and audio.is_file()
        return name, scores, relative_url(audio.resolve(), page_folder.resolve()) if has_audio else None

    truths = [
        player(name, entry[name], run.folder / name)
        for run, entry in group
        for name in ("recording", "original")
        if entry.get(name)
    ]
    return [player(run.name, entry, run.folder) for run, entry in group] + truths[:1]
