from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Flags:
    """Print the path of the shell functions that prepare.sh and run.sh source."""


def run(flags: Flags) -> None:
    print(Path(__file__).parents[1] / "shell/recipe.sh")
