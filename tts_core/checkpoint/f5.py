"""F5 models and their aligners, to and from bundles."""

from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

from tts_core.audio.config import MelConfig
from tts_core.audio.semantic import TokenSpec
from tts_core.checkpoint.bundle import CONFIG, Blueprint, Bundle
from tts_core.checkpoint.semantic import tokens_of
from tts_core.checkpoint.spec import nested_bundle, nested_files, reading, stored_tokenizer, text_blueprint
from tts_core.checkpoint.vocoders import GRIFFIN_LIM
from tts_core.errors import UserError
from tts_core.models.aligner import AlignerArchitecture
from tts_core.models.f5.architecture import F5Architecture
from tts_core.text.tokenizer import Tokenizer

TOKEN_F5 = "token_f5"
ALIGNER_FOLDER = "aligner"
"""In a bundle, and beside aligned manifests."""
_TOKENIZER_FOLDER = "semantic_tokenizer"
_PROMPT_FILE = "prompt.wav"


class StoredPrompt(NamedTuple):
    wav: bytes
    text: str
    tokens: tuple[int, ...] = ()
    """For a model of semantic tokens."""


@dataclass(frozen=True)
class F5Spec:
    """All of an F5 model of text but its weights."""

    arch: F5Architecture
    mel: MelConfig
    tokenizer: Tokenizer
    vocoder: str = GRIFFIN_LIM
    prompt_rms: float = 0.1
    """The level of the training speech, to which prompts are brought."""
    default_prompt: StoredPrompt | None = None
    aligner: Bundle | None = None

    def blueprint(self) -> Blueprint:
        blueprint = _completed(text_blueprint("f5", self.arch, self.mel, self.tokenizer), self)
        if self.aligner:
            blueprint.files.update(nested_files(ALIGNER_FOLDER, self.aligner))
        return blueprint

    @classmethod
    def of(cls, bundle: Bundle) -> "F5Spec":
        with reading(bundle, "f5"):
            shared = _shared_fields(bundle)
            aligner = nested_bundle(bundle, ALIGNER_FOLDER) if shared["arch"].conditioning == "aligned" else None
            return cls(**shared, tokenizer=stored_tokenizer(bundle, shared["arch"].vocab_size), aligner=aligner)


@dataclass(frozen=True)
class TokenF5Spec:
    """All of an F5 model of semantic tokens but its weights."""

    arch: F5Architecture
    mel: MelConfig
    tokens: TokenSpec
    tokenizer: Bundle | str
    """Or where to read it from. It may outweigh the model, so checkpoints only name it, and exporting adds it."""
    vocoder: str = GRIFFIN_LIM
    prompt_rms: float = 0.1
    default_prompt: StoredPrompt | None = None

    @property
    def frames_per_token(self) -> float:
        return self.tokens.frames_per_token(self.mel)

    def with_tokenizer(self, tokenizer: Bundle) -> "TokenF5Spec":
        self.tokens.check_same(tokens_of(tokenizer), tokenizer.source)
        return replace(self, tokenizer=tokenizer)

    def blueprint(self) -> Blueprint:
        parts = {"architecture": asdict(self.arch), "mel": asdict(self.mel), "semantic_tokens": asdict(self.tokens)}
        blueprint = _completed(Blueprint({"kind": TOKEN_F5, **parts}, {}), self)
        if isinstance(self.tokenizer, Bundle):
            blueprint.files.update(nested_files(_TOKENIZER_FOLDER, self.tokenizer))
        else:
            blueprint.config["semantic_tokenizer"] = self.tokenizer
        return blueprint

    @classmethod
    def of(cls, bundle: Bundle) -> "TokenF5Spec":
        config, is_inside = bundle.blueprint.config, f"{_TOKENIZER_FOLDER}/{CONFIG}" in bundle.blueprint.files
        with reading(bundle, TOKEN_F5):
            tokenizer = nested_bundle(bundle, _TOKENIZER_FOLDER) if is_inside else config["semantic_tokenizer"]
            spec = cls(**_shared_fields(bundle), tokens=TokenSpec(**config["semantic_tokens"]), tokenizer=tokenizer)
        if spec.tokens.vocab_size != spec.arch.vocab_size:
            raise UserError(f"{bundle.source} has {spec.tokens.vocab_size} codes for a model of {spec.arch.vocab_size}")
        return spec


@dataclass(frozen=True)
class AlignerSpec:
    arch: AlignerArchitecture
    mel: MelConfig
    tokenizer: Tokenizer

    def blueprint(self) -> Blueprint:
        return text_blueprint("aligner", self.arch, self.mel, self.tokenizer)

    @classmethod
    def of(cls, bundle: Bundle) -> "AlignerSpec":
        config = bundle.blueprint.config
        with reading(bundle, "aligner"):
            arch = AlignerArchitecture(**config["architecture"])
            return cls(arch, MelConfig(**config["mel"]), stored_tokenizer(bundle, arch.vocab_size))


def either_spec(bundle: Bundle) -> F5Spec | TokenF5Spec:
    return TokenF5Spec.of(bundle) if bundle.blueprint.config.get("kind") == TOKEN_F5 else F5Spec.of(bundle)


def _completed(blueprint: Blueprint, spec: F5Spec | TokenF5Spec) -> Blueprint:
    """With what both kinds have."""
    config = blueprint.config
    config.update(variant=config["architecture"].pop("variant"), vocoder=spec.vocoder, prompt_rms=spec.prompt_rms)
    if spec.default_prompt:
        blueprint.files[_PROMPT_FILE], config["prompt_text"], tokens = spec.default_prompt
        config.update({"prompt_tokens": list(tokens)} if tokens else {})
    return blueprint


def _shared_fields(bundle: Bundle) -> dict[str, Any]:
    config, wav = bundle.blueprint.config, bundle.blueprint.files.get(_PROMPT_FILE)
    prompt = StoredPrompt(wav, config["prompt_text"], tuple(config.get("prompt_tokens", ()))) if wav else None
    return {
        "arch": F5Architecture(**config["architecture"], variant=config["variant"]),
        "mel": MelConfig(**config["mel"]),
        "vocoder": config["vocoder"],
        "prompt_rms": config["prompt_rms"],
        "default_prompt": prompt,
    }
