"""Speak the test set, or any other requests: alone, with --world-size, under torchrun or under srun."""

from pathlib import Path

from tts_core.cli.llm_f5_flags import LlmF5Flags
from tts_core.cli.synthesize import run
from tts_core.config import parse_flags
from tts_core.models.f5.ode import SamplingConfig
from tts_core.synthesizers.config import SpeakConfig

DEFAULTS = LlmF5Flags(
    model="exp/export",
    input=Path("../data/cuts/cuts_test.jsonl.gz"),
    output_dir=Path("exp/infer/test"),
    speak=SpeakConfig(sampling=SamplingConfig(num_steps=16)),
)

if __name__ == "__main__":
    run(parse_flags(LlmF5Flags, DEFAULTS))
