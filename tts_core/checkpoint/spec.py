"""Helpers that several kinds of model share for writing and reading their bundles."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

from tts_core.audio.config import MelConfig
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import Blueprint, Bundle
from tts_core.text.markup.lexicon import Lexicon
from tts_core.text.reader import Reader
from tts_core.text.tokenizer import TextConfig, Tokenizer

_LEXICON_FILE = "lexicon.json"


def text_blueprint(kind: str, arch: Any, mel: MelConfig, tokenizer: Tokenizer) -> Blueprint:
    """Returns the blueprint of a model that works with text and mels. `arch` is its architecture dataclass."""
    config = {"kind": kind, "architecture": asdict(arch), "mel": asdict(mel), "text": asdict(tokenizer.config)}
    return Blueprint(config, tokenizer.files())


def stored_tokenizer(bundle: Bundle, vocab_size: int) -> Tokenizer:
    config = TextConfig.from_dict(bundle.blueprint.config["text"], bundle.source)
    tokenizer = Tokenizer.from_files(config, bundle.blueprint.files)
    if len(tokenizer.vocabulary) != vocab_size:
        raise UserError(f"{bundle.source} has {len(tokenizer.vocabulary)} tokens for a model of {vocab_size}")
    return replace(tokenizer, uses_nearest=True)


def stored_lexicon(bundle: Bundle) -> Lexicon:
    content = bundle.blueprint.files.get(_LEXICON_FILE)
    return Lexicon() if content is None else Lexicon.loads(content, bundle.source)


def stored_reader(bundle: Bundle) -> Reader:
    config = TextConfig.from_dict(bundle.blueprint.config.get("text"), bundle.source)
    return Reader.of(Tokenizer.from_files(config, bundle.blueprint.files), stored_lexicon(bundle))


def with_lexicon(blueprint: Blueprint, lexicon: Lexicon) -> Blueprint:
    if not lexicon.entries:
        return blueprint
    return Blueprint(
        {**blueprint.config, "lexicon": _LEXICON_FILE}, {**blueprint.files, _LEXICON_FILE: lexicon.dumps()}
    )


def nested_files(folder: str, inner: Bundle) -> dict[str, bytes]:
    """Returns the files of the bundle `inner`, named so that they can be stored under `folder` in another bundle."""
    return {f"{folder}/{name}": content for name, content in inner.to_files().items()}


def nested_bundle(bundle: Bundle, folder: str) -> Bundle:
    files, prefix = bundle.blueprint.files, f"{folder}/"
    inner = {name.removeprefix(prefix): content for name, content in files.items() if name.startswith(prefix)}
    return Bundle.from_files(inner, f"{bundle.source}/{folder}")


@contextmanager
def reading(bundle: Bundle, kind: str) -> Iterator[None]:
    """Raises a UserError if the bundle holds another kind of model, or if its config lacks what the block reads."""
    if (found := bundle.blueprint.config.get("kind")) != kind:
        raise UserError(f"{bundle.source} holds a model of kind {found}, where {kind} is needed")
    try:
        yield
    except (KeyError, TypeError) as error:
        raise UserError(f"the config of {bundle.source} is damaged ({error!r}): export it again") from error
