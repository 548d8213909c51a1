"""A part for each row of tools/benchmarks/run.py."""

import json
import sys
from functools import partial
from typing import Any, NamedTuple

from tools.benchmarks import peers
from tools.gpu_check.attempt import Attempt
from tools.gpu_check.config import Flags
from tools.gpu_check.runner import Part, SkipReason


class Target(NamedTuple):
    """The speed-up and memory use to reach on an H100, relative to the upstream package."""

    ratio: float
    memory_share: float | None = None

    def __str__(self) -> str:
        return f"{self.ratio:g}x" + (f", in {self.memory_share:.0%} of its memory" if self.memory_share else "")

    def is_met(self, row: dict[str, Any]) -> bool:
        fits = not self.memory_share or row["ours_peak_gib"] <= self.memory_share * row["peer_peak_gib"]
        return row["ratio"] >= self.ratio and fits


TARGETS = {
    "f5-base-training": Target(2.5, 0.75),
    "f5-small-training": Target(2.5, 0.75),
    "f5-crops-training": Target(4),
    "f5-sampling-1": Target(7),
    "f5-sampling-16": Target(2.2),
    "bigvgan": Target(4),
    "speech-tokenizer-training": Target(3),
    "lm-decoding-1": Target(3),
    "lm-decoding-16": Target(3),
    "tacotron-training": Target(4),
}


def parts(flags: Flags) -> list[Part]:
    return [Part(f"bench-{row}", partial(_measure, flags, row), skip_reason=_lacks_peers) for row in TARGETS]


def _lacks_peers() -> SkipReason | None:
    """Returns a reason to skip if the upstream packages are missing, since the benchmark would try to download them."""
    if peers.are_installed():
        return None
    return SkipReason(f"for the upstream packages in {peers.PEERS}: tools/install.sh --dev installs them")


def _measure(flags: Flags, row: str, attempt: Attempt) -> None:
    result = attempt.work_dir / "row.json"
    options = ["--device", flags.device, "--rows", row, "--json", result, *["--tiny", True] * flags.is_rehearsal]
    attempt.call([sys.executable, "tools/benchmarks/run.py", *options])
    attempt.figures.update(json.loads(result.read_text("utf-8"))[0])
