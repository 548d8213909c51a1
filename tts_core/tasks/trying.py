"""Speaking with a run's checkpoints directly, as icefall's inference scripts do."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import Bundle, write_bundle
from tts_core.checkpoint.config import CheckpointChoice, RunChoice
from tts_core.speaking.flags import InferFlags
from tts_core.specs.llm_f5 import join
from tts_core.tasks.exporting import Run, Selection


@contextmanager
def with_model_of_run(flags: InferFlags) -> Iterator[InferFlags]:
    """Yields the flags with a temporary export as their --model, if they choose a run or a checkpoint."""
    choice = flags.run
    if not (choice.exp_dir or choice.words):
        yield flags
        return
    if "model" in choice.given:
        raise UserError("give either --model, or --exp-dir with --epoch, --iter and --avg")
    exp_dir, output_dir = choice.exp_dir or Path("exp"), flags.output_dir
    # A recipe's default folder is for its exported model.
    if flags.input and (not output_dir or (choice.given and "output_dir" not in choice.given)):
        output_dir = default_output_dir(exp_dir, flags.input, choice)
    with TemporaryDirectory() as folder:  # under torchrun or srun, each rank has its own, so none waits for another
        write_bundle(model := Path(folder, "model"), chosen_bundle(exp_dir, choice))
        yield replace(flags, model=str(model), output_dir=output_dir, run=RunChoice())


def default_output_dir(exp_dir: Path, requests: Path, choice: CheckpointChoice) -> Path:
    return exp_dir / "infer" / (requests.name.split(".")[0].removeprefix("cuts_") + choice.suffix)


def checkpoint_dir(exp_dir: Path) -> Path:
    """Returns the folder to choose checkpoints from. Of an LM pipeline's two, that is the flow model's."""
    return exp_dir / "flow" if (exp_dir / "flow").is_dir() and (exp_dir / "lm").is_dir() else exp_dir


def chosen_bundle(exp_dir: Path, choice: CheckpointChoice) -> Bundle:
    """Returns what stage 3 of a recipe would export with these flags, before any distilling."""
    run = Run(exp_dir)
    if (flow_dir := checkpoint_dir(exp_dir)) != exp_dir:
        bundle = join(chosen_bundle(exp_dir / "lm", CheckpointChoice()), chosen_bundle(flow_dir, choice))
    else:
        bundle = run.bundle(run.selection(Selection(epoch=choice.epoch, iter=choice.iter, avg=choice.avg)))
    return run.completed(bundle, run.choices())
