from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tts_core.base.errors import UserError
from tts_core.checkpoint.config import WeightsChoice

if TYPE_CHECKING:
    from tts_core.checkpoint.bundle import Bundle

_AVG = 5


@dataclass(frozen=True)
class Flags:
    """Export a training run as a self-contained model folder (a bundle), or join a speech LM and a flow model.

    An export into EXP_DIR/export records --weights, --avg, --corpus-vocoder, --lexicon and --store-prompt for the
    later ones.
    """

    exp_dir: Path = Path("exp")
    weights: WeightsChoice | None = None
    """Which weights to export: the average over the end of the run, the EMA, or the last. By default, the EMA of a run
    that keeps one and has made 1,000 updates, and otherwise the average."""
    avg: int | None = None
    """The maximum number of checkpoint intervals to average over, by default 5. The average also stays within the last
    fifth of the run, and after update 1,000."""
    checkpoint: Path | None = None
    """Export this file instead, such as best-valid-loss.pt or the result of tts-core average."""
    output_dir: Path | None = None
    """The folder to write. By default, export/ beside the checkpoint."""
    llm: str | None = None
    """The speech LM to join to --flow: a tts-core export or icefall's model folder. Joining also needs --output-dir."""
    tokenizer_dir: str | None = None
    """The LM's tokenizer, if that is not in its folder."""
    flow: str | None = None
    """The flow model to join to --llm: the bundle of an F5 model trained on the LM's semantic tokens."""
    corpus_vocoder: str | None = None
    """The output of tts-core train-vocoder, to store in the bundle in place of mel-fit. By default, for F5, the folder
    vocoder/ beside the run's --manifest-dir. "" stores none. A run that names any other vocoder keeps that."""
    lexicon: str | None = None
    """A file of respellings and /phonemes/ to store in the bundle. "" removes it."""
    store_prompt: bool | None = None
    """False leaves out the training recording that the run keeps as its default prompt."""
    student: bool = True
    """If EXP_DIR/export holds a student that was distilled from these weights, export that. False gives its teacher."""


def run(flags: Flags) -> None:
    from tts_core.checkpoint.bundle import is_bundle, write_bundle
    from tts_core.checkpoint.export import EARLIEST_UPDATE, bundle_of_checkpoint, bundle_of_run
    from tts_core.checkpoint.store import blueprint_of, load_checkpoint
    from tts_core.tasks.exporting import Choices, Run

    given = Choices(None, None, flags.corpus_vocoder, flags.lexicon, flags.store_prompt)
    if flags.llm or flags.flow:
        bundle = _joined(flags)
        assert flags.output_dir
        source = Run(flags.output_dir.parent if flags.output_dir.name == "export" else flags.output_dir)
        choices = given.over(source.choices())
    elif flags.checkpoint:
        bundle = bundle_of_checkpoint(flags.checkpoint, load_checkpoint(flags.checkpoint), ema=flags.weights == "ema")
        source = Run(flags.checkpoint.parent)
        choices = given.over(source.choices())
    else:
        source = Run(flags.exp_dir)
        choices = replace(given, weights=flags.weights, avg=flags.avg).over(source.choices())
        is_student = source.checkpoint.get("blueprint", {}).get("config", {}).get("teacher")  # as distill exports it
        has_ema = "model_ema" in source.checkpoint and source.checkpoint["batch_idx_train"] >= EARLIEST_UPDATE
        weights = choices.weights or ("last" if is_student else "ema" if has_ema and not choices.avg else "average")
        bundle = bundle_of_run(flags.exp_dir, weights, _AVG if choices.avg is None else choices.avg)
        # Only the newest checkpoint has the settings that a finished run was given later.
        bundle = replace(bundle, blueprint=blueprint_of(source.checkpoint, flags.exp_dir))
    _check_given_parts(flags, bundle)
    teacher = source.completed(bundle, choices)
    bundle = (source.student_of(teacher) if flags.student else None) or teacher
    folder = flags.output_dir or source.export_dir
    write_bundle(folder, bundle)
    if folder.resolve() == source.export_dir.resolve():
        source.record(choices)
        if bundle is not teacher and is_bundle(source.exp_dir / "teacher"):
            write_bundle(source.exp_dir / "teacher", teacher)
    print(f"Exported {bundle.source} to {folder}")
    if recordings := [name for name in bundle.blueprint.files if name.endswith(".wav")]:
        print(
            f"The bundle holds a training recording, {recordings[0]}, as its default prompt: whoever gets the bundle "
            "gets that recording. --store-prompt False leaves it out."
        )


def _check_given_parts(flags: Flags, bundle: "Bundle") -> None:
    """Only a recorded part may be missing, and be taken from the last export."""
    from tts_core.pretrained.vocoders import read_vocoder
    from tts_core.synthesizers.kinds import reader_of
    from tts_core.text.markup.lexicon import Lexicon

    if flags.lexicon:
        reader_of(bundle)  # which refuses a model that speaks no text
        Lexicon.read(Path(flags.lexicon))
    if flags.corpus_vocoder:
        read_vocoder(flags.corpus_vocoder)


def _joined(flags: Flags) -> "Bundle":
    from tts_core.checkpoint.bundle import read_bundle
    from tts_core.pretrained.speech_lm import read_speech_lm
    from tts_core.specs.f5 import TokenF5Spec
    from tts_core.specs.llm_f5 import join

    if not (flags.llm and flags.flow and flags.output_dir):
        raise UserError("joining needs all of --llm, --flow and --output-dir")
    if flags.output_dir.resolve() in (Path(flags.llm).resolve(), Path(flags.flow).resolve()):
        raise UserError(f"--output-dir would overwrite one of the parts, {flags.output_dir}")
    flow = read_bundle(flags.flow)
    return join(read_speech_lm(flags.llm, TokenF5Spec.of(flow).tokens, flags.tokenizer_dir), flow)
