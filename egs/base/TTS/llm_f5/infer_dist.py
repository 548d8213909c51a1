"""Synthesize the test set or other requests, in one process or several (--world-size, torchrun or srun)."""

from pathlib import Path

from tts_core.recipe import InferFlags, parse_flags, run_inference

DEFAULTS = InferFlags(
    model="exp/export",
    input=Path("../data/english/requests/test_teacher.jsonl"),
    output_dir=Path("exp/infer/test_teacher"),
)

if __name__ == "__main__":
    run_inference(parse_flags(InferFlags, DEFAULTS))
