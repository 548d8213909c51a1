"""Bundles: a folder with everything that a model needs to run."""

import hashlib
import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError

from tts_core.base.errors import UserError, first_line
from tts_core.base.files import atomic_folder, is_safe_name, restore_folder, to_json, writing
from tts_core.base.hub import files_hint, find_folder
from tts_core.checkpoint.upgrade import UNRECORDED, upgrade
from tts_core.checkpoint.weights import Weights

FORMAT_VERSION = 3
CONFIG, WEIGHTS = "config.json", "model.safetensors"
# The config keys that must match for weights to be compatible. A speech LM's architecture is stored under transformers'
# keys. Of those, only the number of heads is listed, since the weights' shapes do not reveal it.
_MEANING_KEYS = (
    "kind", "architecture", "variant", "mel", "text", "teacher", "semantic_tokens", "num_attention_heads", "voices"
)  # fmt: skip
# What a bundle takes from the corpus that it was trained on: config keys, and the beginnings of file names.
_CORPUS_KEYS = ("prompt_rms", "chunk_bytes", "default_voice")
_CORPUS_FILES = ("aligner/",)
_PROMPT_KEYS = ("prompt_text", "prompt_tokens", "prompt_speaker", "other_prompts")
_PROMPT_FILES = ("prompt.wav", "prompts/")
_PART_KEYS = ("vocoder", "semantic_tokenizer")
"""The config keys that name another model."""


@dataclass(frozen=True)
class Blueprint:
    """A bundle without its weights: the config and files. Every checkpoint has one, so exporting needs no flags."""

    config: dict[str, Any]
    files: dict[str, bytes]

    def differences(self, other: "Blueprint") -> list[str]:
        """Returns a description of each difference that makes the weights of `other` incompatible with this model."""
        found = []
        for key in _MEANING_KEYS:
            ours, theirs = self.config.get(key), other.config.get(key)
            if isinstance(ours, dict) and isinstance(theirs, dict):
                changed = [name for name in ours | theirs if theirs.get(name) not in (ours.get(name), UNRECORDED)]
                found += [f"{key} {name} is {ours.get(name)}, was {theirs.get(name)}" for name in changed]
            elif ours != theirs:
                found.append(f"{key} is {ours}, was {theirs}")
        if any(self.files.get(name) != other.files.get(name) for name in ("tokens.txt", "tokenizer.json")):
            found.append("the vocabulary has other tokens, or another order")
        return found

    def with_corpus_of(self, old: "Blueprint") -> "Blueprint":
        """Returns this blueprint with the default voice, and all else that came from the recordings, of `old`."""
        config = {key: old.config.get(key, new) if key in _CORPUS_KEYS else new for key, new in self.config.items()}
        kept = {name: each for name, each in old.files.items() if name in self.files and name.startswith(_CORPUS_FILES)}
        if "prompt.wav" not in self.files or "prompt.wav" not in old.files:
            return Blueprint(config, self.files | kept)
        bare = Blueprint(config, self.files | kept).without_prompt()
        return Blueprint(
            bare.config | {key: old.config[key] for key in _PROMPT_KEYS if key in old.config},
            bare.files | {name: each for name, each in old.files.items() if name.startswith(_PROMPT_FILES)},
        )

    def without_prompt(self) -> "Blueprint":
        config = {key: value for key, value in self.config.items() if key not in _PROMPT_KEYS}
        return Blueprint(
            config, {name: each for name, each in self.files.items() if not name.startswith(_PROMPT_FILES)}
        )


@dataclass(frozen=True)
class Bundle:
    blueprint: Blueprint
    weights: Weights
    source: str = "the model"
    """Where the bundle came from, for messages."""

    def to_files(self) -> dict[str, bytes]:
        config = {"format_version": FORMAT_VERSION, **self.blueprint.config, "files": sorted(self.blueprint.files)}
        weights = safetensors.torch.save({name: each.cpu().contiguous() for name, each in self.weights.items()})
        return {CONFIG: to_json(config).encode(), WEIGHTS: weights, **self.blueprint.files}

    @classmethod
    def from_files(cls, files: Mapping[str, bytes], source: str) -> "Bundle":
        config, names = _parse_config(files[CONFIG], source)
        try:
            weights = safetensors.torch.load(files[WEIGHTS])
        except SafetensorError as error:
            raise UserError(f"{source}/{WEIGHTS} is damaged ({first_line(error)}): copy or export it again") from error
        return cls(Blueprint(config, {name: files[name] for name in names}), weights, source)

    def digest(self) -> str:
        digest = hashlib.sha256(repr(self.blueprint.config).encode())
        for name, content in sorted(self.blueprint.files.items()):
            digest.update(name.encode())
            digest.update(content)
        for _, weight in sorted(self.weights.items()):
            digest.update(weight.cpu().float().contiguous().numpy().data)
        return digest.hexdigest()


def weights_digest(weights: Weights) -> str:
    """Returns a hash of the weights.

    Stored cuts and bundles identify their semantic tokenizer by this hash, so its definition must never change.
    """
    return Bundle(Blueprint({}, {}), weights).digest()


def check_version(version: object, known: int, source: str | Path) -> None:
    if not isinstance(version, int) or version > known:
        raise UserError(f"{source} has format version {version}, and this tts-core reads up to {known}: upgrade it")


def _parse_config(content: bytes, source: str) -> tuple[dict[str, Any], list[str]]:
    try:
        config = json.loads(content)
        check_version(config.pop("format_version"), FORMAT_VERSION, source)
        names = config.pop("files")
        if not all(is_safe_name(part) for name in names for part in name.split("/")):
            raise ValueError("it lists a file outside the folder")
        upgrade(config)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{source}/{CONFIG} is not the config of a tts-core bundle ({error!r})") from error
    return config, names


def is_bundle(folder: Path) -> bool:
    return (folder / CONFIG).is_file() and b'"format_version"' in (folder / CONFIG).read_bytes()


def read_bundle(name: str | Path) -> Bundle:
    """Reads a bundle from a local folder or a hub name."""
    if Path(name).is_file():
        raise UserError(f"{name} is a file, and a bundle is a folder: make one with tts-core export or import-model")
    folder = find_folder(name, [CONFIG])  # a repository that is no bundle may hold many gigabytes
    if not (folder / CONFIG).is_file():
        cure = "make one with tts-core export, or with import-model from a checkpoint file"
        hint = f"use {folder / 'export'}" if (folder / "export").is_dir() else cure + files_hint(name)
        raise UserError(f"{name} is not a bundle, since it has no {CONFIG}: {hint}")
    config, names = _parse_config((folder / CONFIG).read_bytes(), str(name))
    # A part is held under its key's name. The config may also name any folder that the user has put into the bundle.
    parts = {key: str(config[key]) for key in _PART_KEYS if config.get(key)}
    parts = {key: part for key, part in parts.items() if not (part == key and f"{key}/{CONFIG}" in names)}
    names = [CONFIG, WEIGHTS, *names]
    folder = find_folder(name, [*names, *(f"{Path(part)}/*" for part in parts.values())])
    if missing := [each for each in names if not (folder / each).is_file()]:
        raise UserError(f"{name} has no {missing[0]}: copy or export the bundle again")
    bundle = Bundle.from_files({each: (folder / each).read_bytes() for each in names}, str(name))
    bundle.blueprint.config.update(
        {key: str(path) for key in parts if (path := folder.resolve() / parts[key]).is_dir()}
    )
    return bundle


def write_bundle(folder: Path, bundle: Bundle, backup: Path | None = None) -> None:
    """Replaces the bundle in `folder` atomically, keeping any other files that the user put there.

    With `backup`, the folder is first copied there.
    """
    if broken := [name for name, weight in bundle.weights.items() if not weight.isfinite().all()]:
        raise UserError(f"{bundle.source} has NaN or infinite weights, first in {broken[0]}: use an earlier checkpoint")
    restore_folder(folder)
    old = set()
    if (folder / CONFIG).exists():
        config, names = _parse_config((folder / CONFIG).read_bytes(), str(folder))
        if _purpose(config) != _purpose(bundle.blueprint.config):
            raise UserError(
                f"{folder} holds a model of kind {config.get('kind')}, which one of kind "
                f"{bundle.blueprint.config.get('kind')} would replace: choose another folder, or delete that one"
            )
        old = {folder / name for name in (CONFIG, WEIGHTS, *names)}
    elif folder.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} holds other files than a bundle: choose a new or empty folder")
    for path in {folder / name for name in bundle.blueprint.files} - old:
        if path.exists() or path.is_symlink():
            raise UserError(f"{path} is not part of the old bundle, and the new one would overwrite it: move it")

    def of_old_bundle(parent: str, names: list[str]) -> list[str]:
        return [name for name in names if Path(parent, name) in old]

    if backup:
        with atomic_folder(backup) as partial:
            shutil.copytree(folder, partial, symlinks=True, dirs_exist_ok=True)
    with atomic_folder(folder) as partial:
        if old:
            shutil.copytree(folder, partial, symlinks=True, dirs_exist_ok=True, ignore=of_old_bundle)
        for name, content in bundle.to_files().items():
            (partial / name).parent.mkdir(parents=True, exist_ok=True)
            with writing(folder / name):
                (partial / name).write_bytes(content)


def _purpose(config: Mapping[str, Any]) -> str:
    """Returns the same word for the kinds of model that can take each other's place."""
    kind = str(config.get("kind"))
    return "voice" if "vocoder" in config else "tokenizer" if kind.endswith("tokenizer") else kind
