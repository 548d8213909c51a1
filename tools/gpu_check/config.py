"""The flags, and the machine that they are used on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tts_core.base.flags import check_at_least

ROOT = Path(__file__).parents[2]
RECIPE = ROOT / "egs/festvox_ru/TTS/f5_tts"


@dataclass(frozen=True)
class Flags:
    """Run the CUDA tests, the benchmark and festvox_ru, and write performance.md. A rerun resumes."""

    output_dir: Path
    """The folder for the results, the logs and all work in progress."""
    device: Literal["cuda", "cpu"] = "cuda"
    """The device to check. cpu is a rehearsal at tiny sizes."""
    dl_dir: Path | None = None
    """The folder that holds festvox-ru/. By default, the recipe's download folder, or a tiny fake corpus in a
    rehearsal."""
    asr: str = "openai/whisper-small"
    """The ASR model: a folder, or a hub name that is in --dl-dir or in the hub's cache."""
    parts: tuple[str, ...] = ()
    """Run only these parts, given by their names or by prefixes, such as bench or festvox-score."""
    max_minutes: float | None = None
    """Start no new part after this long."""
    part_minutes: float = 8.5
    """Stop a part after this long. It then has 20 s to save its work."""
    fetch: bool = False
    """Only download the corpus and the recogniser into --dl-dir. Nothing else uses the network."""

    def __post_init__(self) -> None:
        check_at_least(self, 0, "max_minutes", "part_minutes")

    @property
    def is_rehearsal(self) -> bool:
        return self.device == "cpu"

    @property
    def work_dir(self) -> Path:
        """Returns the folder for large files, which neither the table nor scoring needs."""
        return self.output_dir.resolve() / "work"


@dataclass(frozen=True)
class Machine:
    cards: tuple[str, ...]
    torch_version: str

    @classmethod
    def detect(cls, flags: Flags) -> "Machine":
        import torch

        count = 0 if flags.is_rehearsal else torch.cuda.device_count()
        return cls(tuple(map(torch.cuda.get_device_name, range(count))), torch.__version__)

    def __str__(self) -> str:
        return f"{self.cards[0] if self.cards else 'CPU'}, torch {self.torch_version}"
