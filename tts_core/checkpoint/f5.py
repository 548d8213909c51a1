"""F5 models and their aligners, to and from bundles."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import NamedTuple

from tts_core.audio.mel import MelConfig
from tts_core.checkpoint.bundle import Blueprint, Bundle
from tts_core.checkpoint.vocoders import GRIFFIN_LIM
from tts_core.errors import UserError
from tts_core.models.aligner import AlignerArchitecture
from tts_core.models.f5.architecture import F5Architecture
from tts_core.text.tokenizer import TextConfig, Tokenizer

_ALIGNER_FOLDER = "aligner/"
_PROMPT_FILE = "prompt.wav"


class StoredPrompt(NamedTuple):
    wav: bytes
    text: str


@dataclass(frozen=True)
class F5Spec:
    """All of an F5 model but its weights."""

    arch: F5Architecture
    mel: MelConfig
    tokenizer: Tokenizer
    vocoder: str = GRIFFIN_LIM
    prompt_rms: float = 0.1
    """The level of the training speech, to which prompts are brought."""
    default_prompt: StoredPrompt | None = None
    aligner: Bundle | None = None

    def blueprint(self) -> Blueprint:
        base = _blueprint("f5", self.arch, self.mel, self.tokenizer)
        config, files = base.config, base.files
        config.update(variant=config["architecture"].pop("variant"), vocoder=self.vocoder, prompt_rms=self.prompt_rms)
        if self.default_prompt:
            files[_PROMPT_FILE], config["prompt_text"] = self.default_prompt
        if self.aligner:
            files.update({_ALIGNER_FOLDER + name: content for name, content in self.aligner.to_files().items()})
        return base

    @classmethod
    def of(cls, bundle: Bundle) -> "F5Spec":
        config, files = bundle.blueprint.config, bundle.blueprint.files
        with _reading(bundle, "f5"):
            arch = F5Architecture(**config["architecture"], variant=config["variant"])
            prompt = StoredPrompt(files[_PROMPT_FILE], config["prompt_text"]) if _PROMPT_FILE in files else None
            aligner = None
            if arch.conditioning == "aligned":
                inner = {k.removeprefix(_ALIGNER_FOLDER): v for k, v in files.items() if k.startswith(_ALIGNER_FOLDER)}
                aligner = Bundle.from_files(inner, f"{bundle.source}/aligner")
            mel, tokenizer = MelConfig(**config["mel"]), _tokenizer(bundle, arch.vocab_size)
            return cls(arch, mel, tokenizer, config["vocoder"], config["prompt_rms"], prompt, aligner)


@dataclass(frozen=True)
class AlignerSpec:
    arch: AlignerArchitecture
    mel: MelConfig
    tokenizer: Tokenizer

    def blueprint(self) -> Blueprint:
        return _blueprint("aligner", self.arch, self.mel, self.tokenizer)

    @classmethod
    def of(cls, bundle: Bundle) -> "AlignerSpec":
        config = bundle.blueprint.config
        with _reading(bundle, "aligner"):
            arch = AlignerArchitecture(**config["architecture"])
            return cls(arch, MelConfig(**config["mel"]), _tokenizer(bundle, arch.vocab_size))


def _blueprint(
    kind: str, arch: F5Architecture | AlignerArchitecture, mel: MelConfig, tokenizer: Tokenizer
) -> Blueprint:
    config = {"kind": kind, "architecture": asdict(arch), "mel": asdict(mel), "text": asdict(tokenizer.config)}
    return Blueprint(config, tokenizer.files())


def _tokenizer(bundle: Bundle, vocab_size: int) -> Tokenizer:
    config = TextConfig.from_dict(bundle.blueprint.config["text"], bundle.source)
    tokenizer = Tokenizer.from_files(config, bundle.blueprint.files)
    if len(tokenizer.vocabulary) != vocab_size:
        raise UserError(f"{bundle.source} has {len(tokenizer.vocabulary)} tokens for a model of {vocab_size}")
    return tokenizer


@contextmanager
def _reading(bundle: Bundle, kind: str) -> Iterator[None]:
    if (found := bundle.blueprint.config.get("kind")) != kind:
        raise UserError(f"{bundle.source} holds a model of kind {found}, where {kind} is needed")
    try:
        yield
    except (KeyError, TypeError) as error:
        raise UserError(f"the config of {bundle.source} is damaged ({error!r}): export it again") from error
