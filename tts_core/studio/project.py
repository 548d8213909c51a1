"""The studio's folder: a copy of the custom recipe, its data, and the recordings with their table."""

from dataclasses import dataclass
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.base.files import atomic_folder, read_text
from tts_core.studio import jobs
from tts_core.studio.clips import Table

_TABLE = "recordings/clips.tsv"
_NO_STAGE = ("--stage", "99")  # prepare.sh then only records its options


@dataclass(frozen=True)
class Project:
    root: Path

    @property
    def recipe(self) -> Path:
        return self.root / "f5_tts"

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def table(self) -> Table:
        return Table(self.root / _TABLE)

    @property
    def language(self) -> str:
        return self._options().get("language", "en")

    def check_ours(self) -> None:
        """Refuses a folder that has another use, before anything is written there."""
        if self.root.exists() and not self.root.is_dir():
            raise UserError(f"{self.root} is a file: name a new or empty folder")
        others = (path for path in self.root.glob("[!.]*") if not path.is_dir() or any(path.glob("[!.]*")))
        if not self.table.path.exists() and any(others):
            raise UserError(f"{self.root} holds other files: name a new folder, and drop any recordings on the page")
        metadata = self._options().get("metadata")
        if metadata and (self.recipe / metadata).resolve() != self.table.path.resolve():
            cure = f"run ./prepare.sh --metadata ../{_TABLE} in {self.recipe}"
            raise UserError(f"{self.root} now trains on {metadata}, and not on the studio's recordings: {cure}")

    def set_up(self, language: str | None) -> None:
        """Makes whatever is missing, so it also completes a folder whose first start was killed."""
        if not self.table.path.exists():
            self.table.write([])
        if not self.recipe.exists():
            with atomic_folder(self.recipe) as partial:
                jobs.run(partial, "tts-core", "new", "custom/f5_tts", ".")
        recorded = self._options().get("language")
        language = language or recorded or "en"
        if language == recorded and "metadata" in self._options():
            return
        if recorded and language != recorded and self.table.read():
            raise UserError(f"{self.root} has recordings in {recorded}: leave --language out, or name a new folder")
        self.record_options("--metadata", f"../{_TABLE}", "--language", language)

    def record_options(self, *options: str) -> None:
        """Has prepare.sh record them, so that ./run.sh in a terminal does what the page does."""
        jobs.run(self.recipe, "./prepare.sh", *_NO_STAGE, *options)

    def _options(self) -> dict[str, str]:
        path = self.data / "options.txt"
        lines = read_text(path).splitlines() if path.exists() else []
        return {name: value for name, _, value in (line.partition("=") for line in lines) if value}
