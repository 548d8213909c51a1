"""F5 models and their aligners, to and from bundles."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, asdict, dataclass, field, replace
from typing import Any, NamedTuple, Self, TypeVar

from tts_core.audio.config import MelConfig
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import CONFIG, Blueprint, Bundle
from tts_core.checkpoint.spec import (
    nested_bundle,
    nested_files,
    reading,
    stored_lexicon,
    stored_tokenizer,
    text_blueprint,
    with_lexicon,
)
from tts_core.models.aligner import AlignerArchitecture
from tts_core.models.f5.architecture import F5Architecture
from tts_core.models.f5.ode import SamplingConfig, SamplingDefaults
from tts_core.semantic.bundles import tokens_of
from tts_core.semantic.token_spec import TokenSpec
from tts_core.specs.speakers import Speakers
from tts_core.specs.vocoder import MEL_FIT, inherited_vocoder
from tts_core.text.markup.lexicon import Lexicon
from tts_core.text.tokenizer import Tokenizer

TOKEN_F5 = "token_f5"
ALIGNER_FOLDER = "aligner"
"""The name of the aligner's subfolder, both in a bundle and beside aligned manifests."""
_TOKENIZER_FOLDER = "semantic_tokenizer"
_PROMPT_FILE = "prompt.wav"

Spec = TypeVar("Spec", bound="BaseF5Spec")


class StoredPrompt(NamedTuple):
    wav: bytes
    text: str
    tokens: tuple[int, ...] = ()
    """The prompt's semantic tokens. Empty for a model that reads text."""
    speaker: str | None = None
    """The name by which a request chooses it."""


@dataclass(frozen=True)
class BaseF5Spec(ABC):
    """What an F5 model stores beside its weights, whether it reads text or semantic tokens."""

    arch: F5Architecture
    mel: MelConfig
    _: KW_ONLY
    vocoder: str = MEL_FIT
    prompt_rms: float = 0.1
    """The RMS level of the training speech. Prompts are scaled to it."""
    default_prompt: StoredPrompt | None = None
    other_prompts: tuple[StoredPrompt, ...] = ()
    """Those of further speakers, each with a name, in a model without speaker vectors."""
    lexicon: Lexicon = field(default_factory=Lexicon)
    sampling: SamplingDefaults = field(default_factory=SamplingDefaults)
    teacher: dict[str, Any] | None = None
    """For a distilled model, the digest of the weights that it imitates, and the settings of both."""
    speakers: Speakers | None = None
    """Those of a model with speaker vectors."""

    @property
    @abstractmethod
    def input_name(self) -> str:
        """The name of the text front end or semantic tokenizer whose tokens the model reads."""

    @property
    def text_tokenizer(self) -> Tokenizer | None:
        """The tokenizer of a model that reads text, and None for any other."""
        return None

    @abstractmethod
    def blueprint(self) -> Blueprint:
        """Returns the config and files of the model's bundle."""

    @property
    def named_prompts(self) -> dict[str, StoredPrompt]:
        return {each.speaker: each for each in (self.default_prompt, *self.other_prompts) if each and each.speaker}

    @property
    def speaker_names(self) -> tuple[str, ...]:
        """Each stands for a speaker vector, or in a model without those, for a stored prompt."""
        return self.speakers.names if self.speakers else tuple(sorted(self.named_prompts))

    def with_prompt(self, prompt: StoredPrompt) -> Self:
        """Stores a prompt, in place of any of its name. The first becomes the default, as does one without a name."""
        if prompt.speaker and self.speakers:
            raise UserError("this model knows its speakers by vectors, not by prompts: fine-tune it to add a speaker")
        old = self.default_prompt
        default = old if old and prompt.speaker not in (None, old.speaker) else prompt
        named = self.named_prompts | ({prompt.speaker: prompt} if prompt.speaker else {})
        others = tuple(each for each in named.values() if each is not default)
        return replace(self, default_prompt=default, other_prompts=others)

    def check_sampling(self, config: SamplingConfig) -> None:
        """Refuses the settings that the model has not learned, with which it would speak badly or no differently."""
        if config.variation is not None and not self.speakers:
            raise UserError("--variation needs a model with speaker vectors, such as the base or a voice made from it")
        free = SamplingConfig(noise_scale=config.noise_scale, contrast=config.contrast, variation=config.variation)
        learned = free.with_defaults(self.sampling)
        if self.teacher and config.with_defaults(self.sampling) != learned:
            raise UserError(
                f"this model was distilled for --num-steps {learned.num_steps} with its guidance built in: leave out "
                "--num-steps, --cfg-strength, --solver, --grid and --sway, or use its teacher"
            )

    def expect(self, kind: type[Spec], message: str) -> Spec:
        """Returns this spec as one of `kind`. If it is of the other kind, raises a UserError with `message`."""
        if not isinstance(self, kind):
            raise UserError(message)
        return self


@dataclass(frozen=True)
class F5Spec(BaseF5Spec):
    """Everything that a text-conditioned F5 model stores besides its weights."""

    tokenizer: Tokenizer
    _: KW_ONLY
    aligner: Bundle | None = None

    @property
    def input_name(self) -> str:
        return self.tokenizer.config.frontend

    @property
    def text_tokenizer(self) -> Tokenizer:
        return self.tokenizer

    def blueprint(self) -> Blueprint:
        blueprint = _with_shared_fields(text_blueprint("f5", self.arch, self.mel, self.tokenizer), self)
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
class TokenF5Spec(BaseF5Spec):
    """Everything that an F5 model conditioned on semantic tokens stores besides its weights."""

    tokens: TokenSpec
    tokenizer: Bundle | str
    """The tokenizer's bundle, or the name to read it from. It may be larger than the model, so checkpoints store only
    the name, and export adds the bundle."""

    @property
    def input_name(self) -> str:
        return self.tokens.name

    @property
    def frames_per_token(self) -> float:
        return self.tokens.frames_per_token(self.mel)

    def with_tokenizer(self, tokenizer: Bundle) -> "TokenF5Spec":
        self.tokens.check_same(tokens_of(tokenizer), tokenizer.source)
        return replace(self, tokenizer=tokenizer)

    def blueprint(self) -> Blueprint:
        parts = {"architecture": asdict(self.arch), "mel": asdict(self.mel), "semantic_tokens": asdict(self.tokens)}
        blueprint = _with_shared_fields(Blueprint({"kind": TOKEN_F5, **parts}, {}), self)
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


def f5_spec_of(bundle: Bundle) -> BaseF5Spec:
    return TokenF5Spec.of(bundle) if bundle.blueprint.config.get("kind") == TOKEN_F5 else F5Spec.of(bundle)


def _with_shared_fields(blueprint: Blueprint, spec: BaseF5Spec) -> Blueprint:
    """Adds the fields that text models and semantic-token models share to `blueprint`, and returns it."""
    config = blueprint.config
    config.update(variant=config["architecture"].pop("variant"), vocoder=spec.vocoder, prompt_rms=spec.prompt_rms)
    config["sampling"] = asdict(spec.sampling)
    if spec.teacher:
        config["teacher"] = spec.teacher
    if spec.speakers:
        config.update(spec.speakers.to_config())
    if spec.default_prompt:
        blueprint.files[_PROMPT_FILE] = spec.default_prompt.wav
        config.update(_prompt_config(spec.default_prompt))
    if spec.other_prompts:
        blueprint.files.update({_prompt_file(each.speaker): each.wav for each in spec.other_prompts})
        config["other_prompts"] = [_prompt_config(each) for each in spec.other_prompts]
    return with_lexicon(blueprint, spec.lexicon)


def _prompt_file(speaker: str | None) -> str:
    """A speaker's name may be no good as a file's."""
    return f"prompts/{hashlib.sha256(str(speaker).encode()).hexdigest()[:12]}.wav"


def _prompt_config(prompt: StoredPrompt) -> dict[str, Any]:
    optional = {"prompt_tokens": list(prompt.tokens), "prompt_speaker": prompt.speaker}
    return {"prompt_text": prompt.text} | {key: value for key, value in optional.items() if value}


def _prompt_of(config: dict[str, Any], wav: bytes) -> StoredPrompt:
    tokens = tuple(config.get("prompt_tokens", ()))
    return StoredPrompt(wav, config["prompt_text"], tokens, config.get("prompt_speaker"))


def _shared_fields(bundle: Bundle) -> dict[str, Any]:
    config, files = bundle.blueprint.config, bundle.blueprint.files
    others = (_prompt_of(each, files[_prompt_file(each["prompt_speaker"])]) for each in config.get("other_prompts", ()))
    arch = F5Architecture(**config["architecture"], variant=config["variant"])
    return {
        "arch": arch,
        "speakers": Speakers.of_config(config, arch.num_speakers) if arch.num_speakers else None,
        "mel": MelConfig(**config["mel"]),
        "vocoder": inherited_vocoder(bundle),
        "prompt_rms": config["prompt_rms"],
        "default_prompt": _prompt_of(config, wav) if (wav := files.get(_PROMPT_FILE)) else None,
        "other_prompts": tuple(others),
        "lexicon": stored_lexicon(bundle),
        "sampling": SamplingDefaults(**config["sampling"]),
        "teacher": config.get("teacher"),
    }
