from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Flags:
    """Make the demo corpus: strings of 3 to 6 digits, spoken by two synthetic voices."""

    output_dir: Path
    num_utterances: int = 800


def run(flags: Flags) -> None:
    from tts_core.data.digits import make_digits

    make_digits(flags.output_dir, flags.num_utterances)
