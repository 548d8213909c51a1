"""The stored status and results of each part. A record holds no path, so that its folder can be moved."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from tts_core.base.errors import UserError
from tts_core.base.files import read_text, to_json, write_text

Status = Literal["not run", "waiting", "skipped", "stopped", "failed", "done"]


@dataclass
class Record:
    device: str
    status: Status = "not run"
    note: str = ""
    machine: str = ""
    num_starts: int = 0
    figures: dict[str, Any] = field(default_factory=dict)


class Records:
    def __init__(self, output_dir: Path, device: str) -> None:
        self._folder, self._device = output_dir / "parts", device

    def __getitem__(self, name: str) -> Record:
        path = self._folder / f"{name}.json"
        if not path.exists():
            return Record(self._device)
        try:
            record = Record(**json.loads(read_text(path)))
        except (ValueError, TypeError) as error:
            raise UserError(f"{path} is damaged: delete it, and that part runs again") from error
        if record.device != self._device:
            raise UserError(f"{path} is from --device {record.device}: give that flag, or another --output-dir")
        return record

    def __setitem__(self, name: str, record: Record) -> None:
        write_text(self._folder / f"{name}.json", to_json(asdict(record)))

    def __delitem__(self, name: str) -> None:
        (self._folder / f"{name}.json").unlink(missing_ok=True)
