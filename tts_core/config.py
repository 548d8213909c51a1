"""Command-line flags from dataclasses."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import tyro

from tts_core.errors import UserError, short_errors

Flags = TypeVar("Flags")


def parse_flags(
    kind: type[Flags], defaults: Flags | None = None, args: Sequence[str] | None = None, prog: str | None = None
) -> Flags:
    """Nested dataclasses become flat flags, spelled with - or _, and booleans take a value, as in icefall."""
    with short_errors():
        return tyro.cli(
            kind,
            default=tyro.MISSING_NONPROP if defaults is None else defaults,
            args=args,
            prog=prog,
            config=(tyro.conf.OmitArgPrefixes, tyro.conf.FlagConversionOff),
        )


def flag_values(flags: Any) -> dict[str, Any]:
    """Every flag of nested dataclasses by its flat name, as plain values."""
    values = {}
    for field in dataclasses.fields(flags):
        value = getattr(flags, field.name)
        if dataclasses.is_dataclass(value):
            values.update(flag_values(value))
        else:
            values[field.name] = str(value) if isinstance(value, Path) else value
    return values


def check_at_least(config: Any, minimum: float, *names: str) -> None:
    """Refuse a flag below `minimum`. Unset flags pass."""
    for name in names:
        value = getattr(config, name)
        if value is not None and not minimum <= value < float("inf"):
            raise UserError(f"--{name.replace('_', '-')} must be at least {minimum:g} and finite, not {value}")
