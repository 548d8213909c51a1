"""What programs and copied recipes may rely on. Each release has a record of it, and surface.json is the first one's.

To make a release, raise the version in pyproject.toml and run `python -m tests.released.surface`. A released record
never changes.
"""

import dataclasses
import importlib
import inspect
import json
import re
import runpy
import tomllib
import typing
from pathlib import Path
from unittest import mock

import tyro

import tts_core
import tts_core.recipe
from tts_core.cli.main import COMMANDS
from tts_core.infer.request import Result, Word
from tts_core.server.encoding import FORMATS
from tts_core.server.openai_api import SpeechRequest, make_app
from tts_core.synthesizers.codec import Codec
from tts_core.synthesizers.voice import Voice

REPOSITORY = Path(__file__).parents[2]
RECORDS = {path.name: json.loads(path.read_text()) for path in sorted(Path(__file__).parent.glob("surface*.json"))}
LIBRARY = sorted((REPOSITORY / "tts_core/shell").glob("*.sh"))


def scripts(suffix):
    """By their paths in the repository. A recipe's other folders hold its runs."""
    paths = [*REPOSITORY.glob(f"egs/*/TTS/*/*{suffix}"), *REPOSITORY.glob(f"egs/*/TTS/*/local/*{suffix}")]
    return {str(path.relative_to(REPOSITORY)): path for path in sorted(paths)}


def current():
    """Each entry may have `names`, the `positional` and `required` ones among them, and their `choices`."""
    surface = {}
    for name in COMMANDS:
        surface[f"tts-core {name}"] = _flags(importlib.import_module(f"tts_core.cli.{name.replace('-', '_')}").Flags)
    for name, path in scripts(".py").items():
        surface[name] = _script_flags(path)
    for name, path in scripts(".sh").items():
        block = re.search(r"^# Options.*?^parse_options", path.read_text(), re.M | re.S)
        surface[name] = {"names": [_flag(each) for each in re.findall(r"^([a-z_]+)=", block[0] if block else "", re.M)]}
    library = "".join(path.read_text() for path in LIBRARY)
    surface["shell functions"] = {"names": re.findall(r"^([a-z]\w*)\(\)", library, re.M)}
    for module in (tts_core, tts_core.recipe):
        for name in module.__all__:
            surface |= _python(f"{module.__name__}.{name}", getattr(module, name))
    for kind in (Voice, Codec, Result, Word):  # users are handed these, and never make them
        surface |= _members(kind.__name__, kind)
    surface |= _routes()
    return {name: {key: value for key, value in entry.items() if value} for name, entry in surface.items()}


def breaks(released, now):
    """What a program written against `released` could trip over."""
    for name, old in released.items():
        if (new := now.get(name)) is None:
            yield f"{name} is gone"
            continue
        yield from (f"{name} has lost {each}" for each in old.get("names", []) if each not in new.get("names", []))
        yield from (
            f"{name} now needs {each}" for each in new.get("required", []) if each not in old.get("required", [])
        )
        if new.get("positional", [])[: len(order := old.get("positional", []))] != order:
            yield f"{name} no longer starts with {', '.join(order)}"
        for each, choices in new.get("choices", {}).items():
            if before := old.get("choices", {}).get(each):
                yield from (f"{name} has lost {each} {choice}" for choice in before if choice not in choices)
            elif each in old.get("names", []):
                yield f"{name} now limits {each} to {choices}"


def _routes():
    routes = {f"{method} {route.path}": {} for route in make_app(None, None).routes for method in route.methods}
    fields = SpeechRequest.model_fields
    routes["POST /v1/audio/speech"] |= {
        "names": list(fields),
        "required": [name for name, field in fields.items() if field.is_required()],
        "choices": {"response_format": list(FORMATS), "stream_format": _choices(fields["stream_format"].annotation)},
    }
    return routes


def _flag(name):
    return "--" + name.replace("_", "-")


def _flags(kind, defaults=None):
    entry = {"names": [], "positional": [], "required": [], "choices": {}}
    for name, hint, required in _leaves(kind, defaults):
        if tyro.conf.Positional in getattr(hint, "__metadata__", ()):
            entry["positional"].append(name)
        else:
            name = _flag(name)
        entry["names"].append(name)
        if required:
            entry["required"].append(name)
        if choices := _choices(hint):
            entry["choices"][name] = choices
    return entry


def _leaves(kind, defaults):
    hints = typing.get_type_hints(kind, include_extras=True)
    for field in dataclasses.fields(kind):
        if dataclasses.is_dataclass(defaults):
            default = getattr(defaults, field.name)
        else:
            default = field.default_factory() if callable(field.default_factory) else field.default
        if dataclasses.is_dataclass(hints[field.name]):
            yield from _leaves(hints[field.name], default)
        else:
            yield field.name, hints[field.name], default is dataclasses.MISSING or default is tyro.MISSING


def _choices(hint):
    if typing.get_origin(hint) is typing.Literal:
        return list(typing.get_args(hint))
    return [choice for inner in typing.get_args(hint) for choice in _choices(inner)]


class _Parsing(Exception):
    pass


def _script_flags(path):
    """Run it up to where it reads its flags."""

    def stop(kind, defaults=None, *_, **__):
        raise _Parsing(kind, defaults)

    try:
        with mock.patch("tts_core.recipe.parse_flags", stop):
            runpy.run_path(str(path), run_name="__main__")
    except _Parsing as parsing:
        return _flags(*parsing.args)
    return {}


def _python(name, value):
    if typing.get_origin(value) is typing.Literal:
        return {name: {"names": _choices(value)}}
    has_signature = inspect.isfunction(value) or (inspect.isclass(value) and dataclasses.is_dataclass(value))
    return {name: _signature(value) if has_signature else {}}


def _members(name, kind):
    """With those that it inherits from our classes."""
    members = {}
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("tts_core"):
            members |= {**inspect.get_annotations(base), **vars(base)}
    members = {key: value for key, value in members.items() if not key.startswith("_")}
    methods = {f"{name}.{key}": _signature(each) for key, each in members.items() if inspect.isfunction(each)}
    return {name: {"names": list(members)}, **methods}


def _signature(function):
    entry = {"names": [], "positional": [], "required": [], "choices": {}}
    for name, each in inspect.signature(function).parameters.items():
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind)
        if each.kind != each.POSITIONAL_ONLY:
            entry["names"].append(stars or name)
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            entry["positional"].append(name)
        if each.default is each.empty and not stars:
            entry["required"].append(name)
        if choices := _choices(each.annotation):
            entry["choices"][name] = choices
    return entry


if __name__ == "__main__":
    version = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["version"]
    if (record := Path(__file__).with_name(f"surface_{version}.json")).exists():
        raise SystemExit(f"{record.name} exists: raise the version, or delete that file if it was never released")
    surface = current()
    if broken := [each for released in RECORDS.values() for each in breaks(released, surface)]:
        raise SystemExit("\n".join(broken))
    lines = (f"  {json.dumps(name)}: {json.dumps(entry)}" for name, entry in sorted(surface.items()))
    record.write_text("{\n" + ",\n".join(lines) + "\n}\n")
