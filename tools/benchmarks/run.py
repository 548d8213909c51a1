"""Our speed beside the upstream packages', in one process, on the same sizes, dtype and random weights."""

import json
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import codec_training
import f5_crops_training
import f5_sampling
import f5_training
import lm_decoding
import peers
import tacotron_training
import torch
import vocoding
from measure import Comparison, Setup

from tts_core.base.errors import UserError, short_errors
from tts_core.base.files import write_text
from tts_core.base.flags import parse_flags
from tts_core.runtime.compiling import wants_compiling
from tts_core.runtime.devices import pick_device

ROWS: dict[str, Callable[[Setup], Comparison]] = {
    "f5-base-training": partial(f5_training.compare, size="base"),
    "f5-small-training": partial(f5_training.compare, size="small"),
    "f5-crops-training": f5_crops_training.compare,
    "f5-sampling-1": partial(f5_sampling.compare, batch_size=1),
    "f5-sampling-16": partial(f5_sampling.compare, batch_size=16),
    "bigvgan": vocoding.compare,
    "speech-tokenizer-training": codec_training.compare,
    "lm-decoding-1": partial(lm_decoding.compare, batch_size=1),
    "lm-decoding-16": partial(lm_decoding.compare, batch_size=16),
    "tacotron-training": tacotron_training.compare,
}
HEADER = """\
| row | unit | ours | peer | ratio | peak GiB, ours / peer | warm-up s, ours / peer | waiting for data |
|---|---|---|---|---|---|---|---|"""


@dataclass(frozen=True)
class Flags:
    """Print a Markdown table, a row at a time. A ratio above 1 means that we are faster."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    """A GPU gets the full sizes, and a CPU reduced ones."""
    rows: tuple[str, ...] = tuple(ROWS)
    tiny: bool = False
    """Use the smallest sizes, only to see that the rows run."""
    compile: bool | None = None
    """Run our side as with --compile True. By default, only on a GPU."""
    json: Path | None = None
    """Also write the rows to this file, as a list."""
    profile: bool = False
    """Also print each side's costliest operations, ours first. This slows both."""


def main(flags: Flags) -> None:
    if unknown := [name for name in flags.rows if name not in ROWS]:
        raise UserError(f"there is no row {unknown[0]}: choose --rows from {', '.join(ROWS)}")
    device = pick_device(flags.device)
    on_gpu = device.type == "cuda"
    compiled = wants_compiling(flags.compile, device)
    if not peers.are_installed():
        peers.install()
    if not on_gpu:
        torch.set_num_threads(1)  # a waiting thread spins, which would count as CPU time
    hardware = torch.cuda.get_device_name(device) if on_gpu else "CPU time, on one thread"
    print(f"{hardware}; torch {torch.__version__}; --compile {compiled}\n\n{HEADER}", flush=True)
    rows = []
    for name in flags.rows:
        with TemporaryDirectory() as folder:
            setup = Setup(device, "tiny" if flags.tiny else device.type, compiled, flags.profile, Path(folder))
            rows.append(_row(name, ROWS[name](setup)))
        print(_line(rows[-1]), flush=True)
        if flags.json:
            write_text(flags.json, json.dumps(rows, indent=2) + "\n")


def _row(name: str, comparison: Comparison) -> dict[str, Any]:
    unit, ours, peer = comparison
    return {
        "name": name,
        "unit": unit,
        "ours": ours.per_s,
        "peer": peer.per_s,
        "ratio": ours.per_s / peer.per_s,
        "ours_peak_gib": ours.peak_gib,
        "peer_peak_gib": peer.peak_gib,
        "ours_warm_up_s": ours.warm_up_s,
        "peer_warm_up_s": peer.warm_up_s,
        "data_wait": ours.data_wait if name.endswith("training") else None,
    }


def _line(row: dict[str, Any]) -> str:
    def cell(form: str, *keys: str) -> str:
        return " / ".join(format(row[key], form) for key in keys if row[key] is not None)

    speeds = [cell(",.0f" if row[side] >= 99.9 else "#.3g", side) for side in ("ours", "peer")]
    memory, warm_up = cell(".2f", "ours_peak_gib", "peer_peak_gib"), cell(".1f", "ours_warm_up_s", "peer_warm_up_s")
    cells = [row["name"], row["unit"], *speeds, cell(".2f", "ratio"), memory, warm_up, cell(".1%", "data_wait")]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*(deprecated|mel filterbank)")  # the peers', which would break up the table
    with short_errors():
        main(parse_flags(Flags))
