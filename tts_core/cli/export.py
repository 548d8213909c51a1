from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tts_core.base.errors import UserError
from tts_core.checkpoint.config import WeightsChoice

if TYPE_CHECKING:
    from tts_core.checkpoint.bundle import Bundle


@dataclass(frozen=True)
class Flags:
    """Export a training run as a self-contained model folder (a bundle), or join a speech LM and a flow model."""

    exp_dir: Path = Path("exp")
    weights: WeightsChoice = "average"
    """Which weights to export: the average over the end of the run, the EMA, or the last weights."""
    avg: int = 5
    """The maximum number of checkpoint intervals to average over. The average also stays within the last fifth of the
    run, and after update 1,000."""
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
    lexicon: Path | None = None
    """A file of respellings and /phonemes/ to store in the bundle."""


def run(flags: Flags) -> None:
    from tts_core.checkpoint.bundle import write_bundle
    from tts_core.checkpoint.export import bundle_of_checkpoint, bundle_of_run
    from tts_core.checkpoint.store import load_checkpoint
    from tts_core.specs.f5 import with_semantic_tokenizer

    if flags.llm or flags.flow:
        bundle = _joined(flags)
    elif flags.checkpoint:
        bundle = bundle_of_checkpoint(flags.checkpoint, load_checkpoint(flags.checkpoint), ema=flags.weights == "ema")
    else:
        bundle = bundle_of_run(flags.exp_dir, flags.weights, flags.avg)
    bundle = with_semantic_tokenizer(bundle)
    if vocoder := _prepared_vocoder(flags, bundle) if flags.corpus_vocoder is None else flags.corpus_vocoder:
        bundle = _with_vocoder(bundle, vocoder)
    if flags.lexicon:
        bundle = _with_lexicon(bundle, flags.lexicon)
    folder = flags.output_dir or (flags.checkpoint.parent if flags.checkpoint else flags.exp_dir) / "export"
    write_bundle(folder, bundle)
    print(f"Exported {bundle.source} to {folder}")
    if recordings := [name for name in bundle.blueprint.files if name.endswith(".wav")]:
        print(
            f"The bundle holds a training recording, {recordings[0]}, as its default prompt: whoever gets the bundle "
            "gets that recording. Training with --store-prompt False leaves it out."
        )


def _prepared_vocoder(flags: Flags, bundle: "Bundle") -> str | None:
    """Returns the vocoder that was trained with the run's data, if it suits the model."""
    from tts_core.checkpoint.bundle import is_bundle, read_bundle
    from tts_core.checkpoint.store import newest_checkpoint

    config, exp_dir = bundle.blueprint.config, flags.checkpoint.parent if flags.checkpoint else flags.exp_dir
    if config.get("kind") != "f5" or not (newest := newest_checkpoint(exp_dir)):
        return None
    own, data = (newest[1].get(flag, ".") for flag in ("exp_dir", "manifest_dir"))
    # The run's relative paths start in the folder that it was trained from, which may not be this one.
    whole = str(exp_dir.absolute())
    start = Path(whole.removesuffix(own) if whole.endswith(f"/{own}") else ".")
    folder = (start / data).resolve().parent / "vocoder"
    return str(folder) if is_bundle(folder) and read_bundle(folder).blueprint.config["mel"] == config["mel"] else None


def _with_vocoder(bundle: "Bundle", name: str) -> "Bundle":
    from tts_core.audio.config import MelConfig
    from tts_core.pretrained.vocoders import checked_for, read_vocoder
    from tts_core.specs.vocoder import MEL_FIT, VOCODER_FOLDER, with_own_vocoder

    config = bundle.blueprint.config
    if "vocoder" not in config:
        raise UserError(f"{bundle.source} does not speak through a vocoder: leave out --corpus-vocoder")
    if config["vocoder"] not in (MEL_FIT, VOCODER_FOLDER):
        print(f"The run names the vocoder {config['vocoder']}, so {name} is left out")
        return bundle
    print(f"Storing the vocoder {name}")
    return with_own_vocoder(bundle, checked_for(MelConfig(**config["mel"]), read_vocoder(name)))


def _with_lexicon(bundle: "Bundle", path: Path) -> "Bundle":
    from tts_core.checkpoint.spec import with_lexicon
    from tts_core.synthesizers.kinds import reader_of
    from tts_core.text.markup.lexicon import Lexicon

    reader_of(bundle)  # which refuses a model that speaks no text
    return replace(bundle, blueprint=with_lexicon(bundle.blueprint, Lexicon.read(path)))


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
