"""The speakers that an F5 model knows by their vectors."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tts_core.base.errors import UserError
from tts_core.models.f5.architecture import ANY_SPEAKER

UNNAMED = "speaker"
"""The name of the speaker of cuts that name none."""
_NAMES_TO_LIST = 20


@dataclass(frozen=True)
class Speakers:
    languages: Mapping[str, str]
    """Each speaker's language, or "" for the model's own. The rows of their vectors follow the sorted names."""
    default: str
    are_stock: bool = False
    """Whether they are a base's own voices, which fine-tuning replaces. Any others are kept."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(sorted(self.languages))

    def row_of(self, name: str | None) -> int:
        """Returns the row of a cut's speaker. For one that the model does not know, the voice is left to the prompt."""
        return self._rows.get(name or UNNAMED, ANY_SPEAKER)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.names, start=ANY_SPEAKER + 1)}

    def kept_beside(self, names: Collection[str]) -> tuple[str, ...]:
        """Returns those that stay when the model is fine-tuned on the speakers `names`."""
        return () if self.are_stock else tuple(name for name in self.names if name not in names)

    def to_config(self) -> dict[str, Any]:
        voices = {name: self.languages[name] for name in self.names}
        return {"voices": voices, "default_voice": self.default} | ({"stock_voices": True} if self.are_stock else {})

    @classmethod
    def of_config(cls, config: Mapping[str, Any], count: int) -> "Speakers":
        speakers = cls(dict(config["voices"]), config["default_voice"], config.get("stock_voices", False))
        if len(speakers.names) != count or speakers.default not in speakers.names:
            raise KeyError("voices")
        return speakers


def check_speaker(name: str | None, names: tuple[str, ...]) -> None:
    if name is not None and name not in names:
        listed = ", ".join(names[:_NAMES_TO_LIST]) + (", and more in config.json" * (len(names) > _NAMES_TO_LIST))
        hint = f"choose from {listed}" if names else "its corpus named none, so leave out the speaker"
        raise UserError(f"this model has no speaker {name!r}: {hint}")
