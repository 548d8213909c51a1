import logging
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tts_core.base.errors import UserError
from tts_core.base.files import read_text
from tts_core.checkpoint.config import RunChoice, Series
from tts_core.cli import score, synthesize
from tts_core.runtime.config import LaunchConfig
from tts_core.synthesizers.config import SpeakConfig

if TYPE_CHECKING:
    from tts_core.evaluate.runs import Run

_NUM_ENDS = 3

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Flags:
    """Speak and score the validation set with a grid of --epoch or --iter and --avg, and name the best."""

    exp_dir: Path = Path("exp")
    epochs: tuple[int, ...] = ()
    """The values of --epoch to try."""
    iters: tuple[int, ...] = ()
    """The values of --iter to try. Without either, the last three epochs, or else the last three checkpoint-N.pt."""
    avgs: tuple[int, ...] = (0, 2, 5)
    """The values of --avg to try with each. 0 is that checkpoint alone."""
    input: Path | None = None
    """The requests to speak. By default, the run's validation cuts."""
    measure: Literal["wer", "cer", "quality", "speaker_similarity", "pesq", "stoi", "mel_distance"] = "wer"
    """What decides. Ties go to the higher predicted quality."""
    asr: str = score.Flags.asr
    """As in tts-core score, like --spell-digits and --quality. It listens for --language, or else the corpus's."""
    spell_digits: bool = False
    quality: bool = True
    speak: SpeakConfig = field(default_factory=SpeakConfig)
    launch: LaunchConfig = field(default_factory=LaunchConfig)


def run(flags: Flags) -> None:
    from tts_core.evaluate.whisper_languages import whisper_code
    from tts_core.tasks.exporting import Run as TrainingRun
    from tts_core.tasks.trying import checkpoint_dir

    training = TrainingRun(checkpoint_dir(flags.exp_dir))
    if not training.checkpoint:
        raise UserError(f"{training.exp_dir} has no checkpoint: train first")
    requests, language = flags.input or training.validation_cuts(), flags.speak.language
    if not language and training.data_dir and (path := training.data_dir / "lang/language.txt").is_file():
        language = read_text(path).strip()
    grid = _grid(flags, training.exp_dir)
    runs = [_scored(choice, requests, language and whisper_code(language), flags) for choice in grid]
    best = _print_ranking(grid, runs, flags.measure)
    export = "./run.sh --stage 3" if training.exp_dir != flags.exp_dir else "tts-core export"
    print(f"To export it:\n  {export} --exp-dir {shlex.quote(str(flags.exp_dir))} {_words(best)}")


def _grid(flags: Flags, folder: Path) -> list[RunChoice]:
    """Leaves out the averages that the kept checkpoints do not allow, before anything is spoken."""
    from tts_core.checkpoint.export import bundle_at
    from tts_core.checkpoint.store import saved_numbers

    ends: dict[Series, tuple[int, ...]] = {"epoch": flags.epochs, "checkpoint": flags.iters}
    if not (flags.epochs or flags.iters):
        epochs, updates = (tuple(saved_numbers(folder, series)[-_NUM_ENDS:]) for series in ends)
        are_in_a_row = len(epochs) == _NUM_ENDS and epochs[-1] - epochs[0] < _NUM_ENDS
        ends = {"epoch": epochs} if are_in_a_row or not updates else {"checkpoint": updates}
    grid = []
    for series, numbers in ends.items():
        for number, avg in dict.fromkeys((number, avg or None) for number in numbers for avg in flags.avgs):
            epoch, update = (number, None) if series == "epoch" else (None, number)
            choice = RunChoice(exp_dir=flags.exp_dir, epoch=epoch, iter=update, avg=avg)
            try:
                bundle_at(folder, series, number, avg)
                grid.append(choice)
            except UserError as error:
                log.info("Leaving out %s: %s", _words(choice), error)
    if not grid:
        raise UserError(
            f"the checkpoints in {folder} allow none of these choices: give other --epochs, --iters or --avgs"
        )
    return grid


def _scored(choice: RunChoice, requests: Path, language: str | None, flags: Flags) -> "Run":
    from tts_core.evaluate.runs import read_run
    from tts_core.tasks.trying import default_output_dir

    folder = default_output_dir(flags.exp_dir, requests, choice)
    print(f"\n{_words(choice)}")
    try:
        synthesize.run(
            synthesize.Flags(input=requests, output_dir=folder, run=choice, speak=flags.speak, launch=flags.launch)
        )
    except synthesize.FailedRequests as error:
        log.warning("%s. They count as all errors", error)
    score.run(
        score.Flags(
            folder,
            flags.asr,
            language,
            spell_digits=flags.spell_digits,
            quality=flags.quality,
            device=flags.launch.device,
        )
    )
    return read_run(folder)


def _print_ranking(grid: list[RunChoice], runs: list["Run"], key: str) -> RunChoice:
    """Returns the best."""
    from tts_core.evaluate.comparison import contrast
    from tts_core.evaluate.measures import MEASURES, aligned
    from tts_core.evaluate.significance import pooled

    measure, quality = (next(each for each in MEASURES if each.key == name) for name in (key, "quality"))
    terms = [[each.terms(list(run.utterances.values())) for each in (measure, quality)] for run in runs]
    if not any(len(own) for own, _ in terms):
        raise UserError(f"these outputs have no {measure.title}: give another --measure")
    values, sign = [[float(pooled(each)) for each in pair] for pair in terms], 1 if measure.better == "lower" else -1
    # A choice whose outputs have no such score at all, since all have failed, comes last.
    order = sorted(range(len(runs)), key=lambda i: (not len(terms[i][0]), sign * values[i][0], -values[i][1]))
    rows = [["", measure.title, quality.title, "against the best"]]
    for index in order:
        verdicts = [
            each.verdict for each in contrast(runs[order[0]], runs[index]).differences if each.measure is measure
        ]
        shown = (
            each.show(value) if len(own) else ""
            for each, value, own in zip((measure, quality), values[index], terms[index], strict=True)
        )
        rows.append([_words(grid[index]), *shown, "" if index == order[0] else "".join(verdicts)])
    print(f"\n{aligned(rows)}\nThe best is {_words(grid[order[0]])}.")
    return grid[order[0]]


def _words(choice: RunChoice) -> str:
    return " ".join(f"--{name} {value}" for name, value in choice.words)
