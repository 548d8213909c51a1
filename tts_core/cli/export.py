from dataclasses import dataclass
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
    folder = flags.output_dir or (flags.checkpoint.parent if flags.checkpoint else flags.exp_dir) / "export"
    write_bundle(folder, bundle)
    print(f"Exported {bundle.source} to {folder}")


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
