"""The kinds of model that a bundle can hold, and how each is opened."""

import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch

from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import Bundle, read_bundle
from tts_core.checkpoint.spec import stored_reader
from tts_core.infer.request import Request
from tts_core.pretrained.vocoders import read_published_vocoder
from tts_core.specs.f5 import F5Spec
from tts_core.specs.llm_f5 import lm_reader
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.f5.takes import with_speaker
from tts_core.synthesizers.model import Model
from tts_core.synthesizers.outside import OutsideModel, build_synthesizer
from tts_core.text.reader import Reader


class Kind(NamedTuple):
    load: str | None = None
    """A function of this package from (bundle, config, device) to a `Model`. It is imported on use."""
    reader: Callable[[Bundle], Reader] | None = None
    cure: str = "use a bundle of a voice"
    """What to do instead, for a kind that makes no audio."""


def _f5_reader(bundle: Bundle) -> Reader:
    """Reads as the default speaker does."""
    return with_speaker(F5Spec.of(bundle).speakers, Request("", ""), SpeakConfig())[1].reader(stored_reader(bundle))


KINDS = {
    "f5": Kind("f5.synthesizer:F5Synthesizer.load", _f5_reader),
    "token_f5": Kind("f5.synthesizer:TokenF5Synthesizer.load"),
    "llm_f5": Kind("llm_f5:LlmF5Synthesizer.load", lm_reader),
    "tacotron": Kind("tacotron:TacotronSynthesizer.load", stored_reader),
    "speech_tokenizer": Kind("codec:codec_resynthesizer"),
    "vocoder": Kind("resynthesis:Resynthesizer.load"),
    "speech_lm": Kind(cure="it is a speech LM alone, so join it to a flow model with tts-core export --llm --flow"),
    "aligner": Kind(),
}


def read_model(name: str | Path) -> Bundle:
    """Reads a bundle, or a published vocoder as one."""
    if not Path(name).is_file() and (published := read_published_vocoder(name)):
        return Bundle(published.spec.blueprint(), published.weights, str(name))
    return read_bundle(name)


def load_model(bundle: Bundle, config: SpeakConfig, device: torch.device, synthesizer: str | None = None) -> Model:
    """`synthesizer` names the user's own class, for a kind that is not in `KINDS`."""
    if synthesizer and _name(bundle) not in KINDS:
        return OutsideModel.of(build_synthesizer(synthesizer, bundle.source, device), bundle)
    if not (kind := _kind(bundle)).load:
        raise UserError(f"{bundle.source} is of kind {_name(bundle)}, which makes no audio here: {kind.cure}")
    model: Model = pkgutil.resolve_name(f"{__package__}.{kind.load}")(bundle, config, device)
    return model


def reader_of(bundle: Bundle) -> Reader:
    if not (reader := _kind(bundle).reader):
        raise UserError(f"{bundle.source} holds a model of kind {_name(bundle)}, which speaks no text")
    return reader(bundle)


def _name(bundle: Bundle) -> str:
    return str(bundle.blueprint.config.get("kind"))


def _kind(bundle: Bundle) -> Kind:
    outside = Kind(reader=stored_reader, cure="use its recipe's infer_dist.py, or serve it with --synthesizer")
    return KINDS.get(_name(bundle), outside if "text" in bundle.blueprint.config else Kind())
