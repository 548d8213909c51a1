from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tts_core.base.errors import UserError
from tts_core.checkpoint.config import CheckpointChoice, WeightsChoice

if TYPE_CHECKING:
    from tts_core.checkpoint.bundle import Bundle


@dataclass(frozen=True, kw_only=True)
class Flags(CheckpointChoice):
    """Export a training run as a self-contained model folder (a bundle), or join a speech LM and a flow model.

    An export into EXP_DIR/export records --weights, --avg, --corpus-vocoder, --lexicon and --store-prompt for the
    later ones. It records --epoch, --iter and --checkpoint too, until the run is trained further.
    """

    exp_dir: Path = Path("exp")
    weights: WeightsChoice | None = None
    """Which weights to export: the average over the end of the run, the EMA, or the last. By default, the EMA of a run
    that keeps one and has made 1,000 updates, and otherwise the average of up to 5 checkpoints."""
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

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.end and (self.checkpoint or self.llm or self.flow):
            raise UserError(
                "--epoch and --iter choose from --exp-dir, and do not go with --checkpoint, --llm or --flow"
            )
        if self.end and self.weights and (self.weights == "average") != bool(self.avg):
            raise UserError("with --epoch or --iter, give --avg for an average, or else --weights ema or last")


def run(flags: Flags) -> None:
    from tts_core.checkpoint.bundle import is_bundle, write_bundle
    from tts_core.checkpoint.replacing import replace_bundle
    from tts_core.tasks.exporting import Choices, Run, Selection

    file = flags.checkpoint.name if flags.checkpoint else None
    selection = Selection(epoch=flags.epoch, iter=flags.iter, avg=flags.avg, weights=flags.weights, checkpoint=file)
    if flags.llm or flags.flow:
        bundle = _joined(flags)
        assert flags.output_dir
        source = Run(flags.output_dir.parent if flags.output_dir.name == "export" else flags.output_dir)
    else:
        source = Run(flags.checkpoint.parent if flags.checkpoint else flags.exp_dir)
        selection = source.selection(selection)
        bundle = source.bundle(selection)
    _check_given_parts(flags, bundle)
    choices = Choices(None, None, flags.corpus_vocoder, flags.lexicon, flags.store_prompt).over(source.choices())
    teacher = source.completed(bundle, choices)
    bundle = (source.student_of(teacher) if flags.student else None) or teacher
    folder = flags.output_dir or source.export_dir
    is_the_runs = folder.resolve() == source.export_dir.resolve()
    if bundle is teacher:
        replace_bundle(folder, bundle, source.exp_dir)
    elif not is_the_runs:
        replace_bundle(folder, bundle)  # a student that was distilled by hand does not become the run's to replace
    else:
        write_bundle(folder, bundle)
        if is_bundle(source.exp_dir / "teacher"):
            replace_bundle(source.exp_dir / "teacher", teacher, source.exp_dir)
    if is_the_runs:
        source.record(choices, selection)
    print(f"Exported {bundle.source} to {folder}")
    if recordings := [name for name in bundle.blueprint.files if name.endswith(".wav")]:
        more = f", and {len(recordings) - 1} more for other speakers" * (len(recordings) > 1)
        print(
            f"The bundle holds a training recording as its prompt, {recordings[0]}{more}. Whoever gets the bundle "
            "can play what it holds, and --store-prompt False stores none."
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
