"""Command-line flags from dataclasses. No module of flags imports torch, so that --help is quick."""

import dataclasses
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import tyro

from tts_core.base.errors import UserError, short_errors

Flags = TypeVar("Flags")
Device = Annotated[str, tyro.conf.arg(help="auto, cpu, cuda or cuda:N.")]
Dtype = Literal["auto", "float32", "bfloat16", "float16", "bf16", "fp16"]
Given = tyro.conf.Suppress[frozenset[str]]
"""The type of a field called `given`, which `parse_flags` fills with the names of all flags on the command line. It
tells a user's choice from a recipe's default."""


def _parse_boolean(words: list[str]) -> bool:
    """Parses a boolean flag, accepting the same spellings as icefall."""
    if words[0].lower() not in ("true", "t", "yes", "y", "1", "false", "f", "no", "n", "0"):
        raise ValueError(f"expected True or False, not {words[0]!r}")
    return words[0][0].lower() in "ty1"


_BOOLEAN = tyro.constructors.PrimitiveConstructorSpec(
    nargs=1,
    metavar="{True,False}",
    instance_from_str=_parse_boolean,
    is_instance=lambda value: isinstance(value, bool),
    str_from_instance=lambda value: [str(value)],
)


def parse_flags(
    kind: type[Flags],
    defaults: Flags | None = None,
    args: Sequence[str] | None = None,
    prog: str | None = None,
    *,
    adapt: Callable[[Flags], Flags] | None = None,
) -> Flags:
    """Parses the command line into the dataclass `kind`.

    Nested dataclasses become flat flags, spelled with - or _. Booleans take a value, as in icefall.

    If some flags decide the defaults of others, `adapt` receives the result of a first parse and returns the defaults
    for a second one.
    """
    if adapt:
        with short_errors():
            defaults = adapt(parse_flags(kind, defaults, args, prog))
    registry = tyro.constructors.ConstructorRegistry()
    registry.primitive_rule(lambda info: _BOOLEAN if info.type is bool else None)
    with short_errors(), registry:
        flags = tyro.cli(
            kind,
            default=tyro.MISSING_NONPROP if defaults is None else defaults,
            args=args,
            prog=prog,
            config=(tyro.conf.OmitArgPrefixes, tyro.conf.FlagConversionOff),
        )
    words = sys.argv[1:] if args is None else args
    return _with_given(flags, frozenset(word[2:].split("=")[0].replace("-", "_") for word in words if word[:2] == "--"))


def _with_given(flags: Any, names: frozenset[str]) -> Any:
    """Returns `flags` itself, unless it or a dataclass in it has the field `given`."""
    changes: dict[str, Any] = {}
    for field in dataclasses.fields(flags):
        value = getattr(flags, field.name)
        if field.name == "given":
            changes["given"] = names
        elif dataclasses.is_dataclass(value) and (new := _with_given(value, names)) is not value:
            changes[field.name] = new
    return dataclasses.replace(flags, **changes) if changes else flags


def flag_values(flags: Any) -> dict[str, Any]:
    """Returns the fields of nested dataclasses as one flat dictionary of plain values."""
    values = {}
    for field in dataclasses.fields(flags):
        value = getattr(flags, field.name)
        if dataclasses.is_dataclass(value):
            values.update(flag_values(value))
        elif field.name != "given":
            values[field.name] = str(value) if isinstance(value, Path) else value
    return values


def check_at_least(config: Any, minimum: float, *names: str) -> None:
    """Raises a UserError if one of the named flags is below `minimum` or not finite. Unset flags pass."""
    for name in names:
        value = getattr(config, name)
        if value is not None and not minimum <= value < float("inf"):
            raise UserError(f"--{name.replace('_', '-')} must be at least {minimum:g} and finite, not {value}")
