"""Speak the test set, or any other requests: alone, with --world-size, under torchrun or under srun."""

from pathlib import Path

from tts_core.cli.synthesize import Flags, run
from tts_core.config import parse_flags

DEFAULTS = Flags(model="exp/export", input=Path("../data/cuts/cuts_test.jsonl.gz"), output_dir=Path("exp/infer/test"))

if __name__ == "__main__":
    run(parse_flags(Flags, DEFAULTS))
