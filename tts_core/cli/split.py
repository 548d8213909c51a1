from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from tts_core.base.files import check_not_overwritten
from tts_core.base.flags import check_at_least
from tts_core.data.manifests import SPLITS, manifest_path, read_cuts, write_lines
from tts_core.runtime.progress import with_progress

_SPEAKERS_SHOWN = 10


@dataclass(frozen=True)
class Flags:
    """Shuffle a cutset, and split it into train, valid and test cuts that share no transcript.

    Once a model has trained on the split in --output-dir, its clips stay where they are, and new ones go to train.
    That record is kept beside the folder, as NAME.history.jsonl.
    """

    cuts: Positional[Path]
    output_dir: Path
    num_valid: int | None = None
    """The number of validation cuts. By default, one cut in 30, at least one for each speaker, and at most 200."""
    num_test: int | None = None
    """The number of test cuts. By default, one cut in 20: at most 100, and at least 6 of 60 or more, and one
    for each speaker."""
    max_held_out: float | None = None
    """The largest share of the speech that those defaults may take, such as 0.1. With it, a corpus of under five
    minutes gets no test cuts. Each of several speakers gives a cut even so."""
    train_minutes: float | None = None
    """Keep only this many minutes of the training cuts, sentences of 2 to 8 s first. Smaller subsets are part of larger
    ones, and the held-out cuts stay the same."""
    seed: int = 0

    def __post_init__(self) -> None:
        check_at_least(self, 1, "num_valid")
        check_at_least(self, 0, "num_test", "max_held_out")
        check_at_least(self, 0.01, "train_minutes")


def run(flags: Flags) -> None:
    from tts_core.data.split_history import how_to_split_anew, keep_split, start_split
    from tts_core.data.splits import first_minutes, split_summaries

    check_not_overwritten(flags.cuts, (manifest_path(flags.output_dir, split) for split in SPLITS))
    rows = list(with_progress(read_cuts(flags.cuts).summaries(), None, "cuts", "Reading"))  # which needs no torch
    cuts = [cut for cut, _ in rows]
    if kept := keep_split(cuts, flags.output_dir, flags.seed):
        splits = kept.splits
        print(
            "A model may have trained on this split, so it stays, whatever sizes are asked for, and new clips go to "
            f"train. For other held-out sets, {how_to_split_anew(flags.output_dir)}, and train in a new --exp-dir."
        )
        if kept.twins:
            print(
                f"{len(kept.twins)} cuts have a held-out transcript, and are left out: first {cuts[kept.twins[0]].id}"
            )
    else:
        splits = split_summaries(cuts, flags.num_valid, flags.num_test, flags.seed, flags.max_held_out)
        start_split(flags.output_dir, {split: [cuts[index] for index in own] for split, own in splits.items()})
    if flags.train_minutes:
        splits["train"] = first_minutes(cuts, splits["train"], flags.train_minutes)
    for split, indices in splits.items():
        lines = (rows[index][1].rstrip() + b"\n" for index in indices)
        write_lines(
            manifest_path(flags.output_dir, split), with_progress(lines, len(indices), "cuts", f"Writing {split}")
        )
        print(f"{split}: {len(indices)} cuts, {sum(cuts[index].duration for index in indices) / 60:.1f} minutes")
    speakers = {split: {cuts[index].speaker for index in own} for split, own in splits.items()}
    unheard = sorted(filter(None, speakers["train"] - speakers["valid"] - speakers["test"]))
    if 0 < len(unheard) <= _SPEAKERS_SHOWN:
        print(f"No cut of {', '.join(unheard)} is held out, so no score will be theirs.")
    if set(splits["valid"]) & set(splits["train"]):
        print("No cut can be spared, so the validation cut is trained on too, and its loss says little.")
