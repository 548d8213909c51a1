"""Loading a bundle as a synthesizer, and `Voice`, its Python API."""

from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import torch

from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import read_bundle
from tts_core.infer.loop import synthesize_batch
from tts_core.infer.request import Piece, Request, Result, Synthesizer
from tts_core.models.f5.ode import SamplingConfig
from tts_core.models.speech_lm.config import LmSampling
from tts_core.pretrained.vocoders import read_published_vocoder
from tts_core.specs.vocoder import StoredVocoder
from tts_core.synthesizers.config import TEXT_SETTINGS, SpeakConfig
from tts_core.synthesizers.resynthesis import Resynthesizer
from tts_core.synthesizers.streaming import SINGLE_ID, Stream
from tts_core.synthesizers.unused import warn_of_unused

if TYPE_CHECKING:
    from tts_core.synthesizers.f5.editor import EditResult

_SETTINGS = ("speed", "pitch", "default_prompt", "speaker", "stop_threshold", *TEXT_SETTINGS)


class ConfigurableSynthesizer(Synthesizer, Protocol):
    """A synthesizer that is a frozen dataclass, so that a copy with other settings shares its networks."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def config(self) -> SpeakConfig: ...


def load_synthesizer(
    name: str | Path, config: SpeakConfig, device: torch.device, resumable: bool = True
) -> ConfigurableSynthesizer | Resynthesizer:
    """Open any model that makes audio.

    Only a `resumable` synthesizer has a fingerprint by which the inference loop may skip finished outputs. That takes
    hashing all the weights, which a single request does not need.
    """
    if not Path(name).is_file() and (published := read_published_vocoder(name)):
        return Resynthesizer.of_vocoder(published, device, resumable)
    bundle = read_bundle(name)
    match bundle.blueprint.config.get("kind"):  # each kind imports only what it needs
        case "f5":
            from tts_core.synthesizers.f5.synthesizer import F5Synthesizer

            return F5Synthesizer.load(bundle, config, device, resumable)
        case "token_f5":
            from tts_core.synthesizers.f5.tokens import TokenF5Synthesizer

            return TokenF5Synthesizer.load(bundle, config, device, resumable)
        case "llm_f5":
            from tts_core.specs.llm_f5 import flow_of, lm_of
            from tts_core.synthesizers.llm_f5 import LlmF5Synthesizer

            return LlmF5Synthesizer.load(lm_of(bundle), flow_of(bundle), config, device, resumable)
        case "speech_lm":
            raise UserError(f"{name} is a speech LM alone: join it to a flow model with tts-core export --llm --flow")
        case "tacotron":
            from tts_core.synthesizers.tacotron import TacotronSynthesizer

            return TacotronSynthesizer.load(bundle, config, device, resumable)
        case "speech_tokenizer":
            from tts_core.synthesizers.codec import codec_resynthesizer

            return codec_resynthesizer(bundle, config.num_layers, device, resumable)
        case "vocoder":
            return Resynthesizer.of_vocoder(StoredVocoder.of(bundle), device, resumable)
        case kind:
            raise UserError(f"{name} holds a model of kind {kind}, which makes no audio")


class Voice:
    """A loaded model, as returned by `tts_core.load`."""

    def __init__(self, synthesizer: ConfigurableSynthesizer | Resynthesizer) -> None:
        self._synthesizer = synthesizer

    def synthesize(
        self,
        text: str,
        *,
        prompt_audio: str | Path | None = None,
        prompt_text: str | None = None,
        prompt_tokens: Iterable[int] | None = None,
        duration: float | None = None,
        speed: float = 1.0,
        seed: int = 0,
        default_prompt: bool = True,
        speaker: str | None = None,
        stop_threshold: float | None = None,
        pitch: float = 0.0,
        lexicon: str | Path | None = None,
        language: str | None = None,
        spell_out: str | None = None,
        **sampling: Any,
    ) -> Result:
        """Synthesizes `text`, like `tts-core synthesize --text`.

        `sampling` takes the fields of `SamplingConfig` and `LmSampling`.
        """
        request = Request(
            SINGLE_ID, text, _path(prompt_audio), prompt_text, duration, prompt_tokens=_tokens(prompt_tokens)
        )
        return self._speak(
            request,
            seed,
            speed=speed,
            pitch=pitch,
            lexicon=lexicon,
            language=language,
            spell_out=spell_out,
            default_prompt=default_prompt,
            speaker=speaker,
            stop_threshold=stop_threshold,
            **sampling,
        )

    def stream(
        self,
        text: str | Iterable[str],
        *,
        prompt_audio: str | Path | None = None,
        prompt_text: str | None = None,
        prompt_tokens: Iterable[int] | None = None,
        seed: int = 0,
        **settings: Any,
    ) -> Iterator[Piece]:
        """Yields the speech sentence by sentence, the first piece short. `text` may come in fragments of any size.

        It takes the keywords of `synthesize`, except `duration`.
        """
        if "duration" in settings:
            raise UserError("a stream has no duration, since its end is not known: give speed instead")
        request = Request(SINGLE_ID, "", _path(prompt_audio), prompt_text, prompt_tokens=_tokens(prompt_tokens))
        return Stream(self._configured(request, seed, settings), request, seed).speak(text)

    def convert(
        self, source_audio: str | Path, *, prompt_audio: str | Path | None = None, seed: int = 0, **sampling: Any
    ) -> Result:
        """Converts `source_audio` to the prompt's voice, like `tts-core synthesize --source-audio`."""
        request = Request(SINGLE_ID, "", _path(prompt_audio), source_audio=Path(source_audio))
        return self._speak(request, seed, **sampling)

    def edit(
        self,
        audio: str | Path,
        text: str,
        new_text: str,
        *,
        speed: float = 1.0,
        pitch: float = 0.0,
        seed: int = 0,
        **sampling: Any,
    ) -> "EditResult":
        """Makes the recording `audio`, which says `text`, say `new_text`, like `tts-core edit`."""
        from tts_core.synthesizers.f5.editor import F5Editor

        editor = F5Editor.of(self._synthesizer)
        return editor.edit(Path(audio), text, new_text, seed, speed=speed, pitch=pitch, sampling=_sampling(sampling))

    def resynthesize(self, audio: str | Path) -> Result:
        """Passes a recording through the vocoder or codec."""
        if not isinstance(self._synthesizer, Resynthesizer):
            raise UserError("this model speaks text: use synthesize")
        return synthesize_batch(self._synthesizer, [Request(SINGLE_ID, "", reference_audio=Path(audio))], seed=0)[0]

    def _speak(self, request: Request, seed: int, **settings: Any) -> Result:
        return synthesize_batch(self._configured(request, seed, settings), [request], seed)[0]

    def _configured(self, request: Request, seed: int, keywords: dict[str, Any]) -> ConfigurableSynthesizer:
        """Returns a copy of the synthesizer with these settings. All but those of `_SETTINGS` are for sampling."""
        if isinstance(self._synthesizer, Resynthesizer):
            raise UserError("this model speaks no text: use resynthesize, or give it to another as its vocoder")
        settings = {name: keywords.pop(name) for name in _SETTINGS if name in keywords}
        lm = {field.name: keywords.pop(field.name) for field in fields(LmSampling) if field.name in keywords}
        config = replace(self._synthesizer.config, **settings, sampling=_sampling(keywords), lm=LmSampling(**lm))
        synthesizer = replace(self._synthesizer, config=config)
        warn_of_unused(synthesizer, config, [request], request, seed)
        return synthesizer


def _sampling(keywords: dict[str, Any]) -> SamplingConfig:
    known = [field.name for field in fields(SamplingConfig)]
    if unknown := keywords.keys() - known:
        raise UserError(f"there is no keyword {min(unknown)} here. Those of F5's sampling are {', '.join(known)}")
    return SamplingConfig.of_given(**keywords)


def _tokens(tokens: Iterable[int] | None) -> tuple[int, ...] | None:
    return None if tokens is None else tuple(map(int, tokens))


def _path(name: str | Path | None) -> Path | None:
    return None if name is None else Path(name)
