"""Loading a pretrained F5 model, from tts-core or another project."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError

from tts_core.base.errors import UserError, first_line
from tts_core.base.hub import find_file, is_hub_name, names_a_folder
from tts_core.checkpoint.bundle import CONFIG, WEIGHTS, Bundle, read_bundle
from tts_core.checkpoint.continuation import Continuation
from tts_core.checkpoint.store import Checkpoint, blueprint_of, load_checkpoint
from tts_core.checkpoint.weights import Weights, check_weights
from tts_core.models.f5.architecture import F5Architecture
from tts_core.models.f5.attention import Rotary
from tts_core.models.f5.flow import F5
from tts_core.pretrained.config import Hints
from tts_core.pretrained.f5.adamw import START_AFRESH, named_moments
from tts_core.pretrained.f5.hints import check_hints, complete_spec, with_chosen_reading
from tts_core.pretrained.f5.layouts import ForeignCheckpoint, recognize
from tts_core.pretrained.f5.shapes import architecture_of
from tts_core.specs.f5 import BaseF5Spec, f5_spec_of
from tts_core.specs.vocoder import StoredVocoder, default_vocoder
from tts_core.text.tokenizer import TOKENS_FILE

_INV_FREQ = "transformer.rotary_embed.inv_freq"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pretrained:
    spec: BaseF5Spec
    weights: Weights
    continuation: Continuation | None
    vocoder: StoredVocoder | None = None
    """The one inside a bundle, which the spec does not name."""


def read_pretrained(
    name: str, hints: Hints, continue_training: bool = False, guess_reading: bool = False
) -> Pretrained:
    """Reads a bundle, or a checkpoint of tts-core, F5-TTS, icefall or f5-tts-mlx, by path or hub name.

    From an F5-TTS checkpoint it takes the EMA weights, or with `continue_training` the non-EMA weights and the
    optimizer state. `guess_reading` looks for signs of another project's letter case and front end. That is for a
    model that will speak as it is, whereas one that trains on learns what it is given.
    """
    path = Path(name)
    if hints.vocab and is_hub_name(hints.vocab):
        hints = replace(hints, vocab=find_file(hints.vocab))
    if path.name == WEIGHTS and all(path.with_name(each).is_file() for each in (CONFIG, TOKENS_FILE)):
        path = path.parent
    if names_a_folder(path):
        if continue_training:
            raise UserError(f"{name} is no checkpoint file, so it holds no AdamW state: {START_AFRESH}")
        return _from_ours(read_bundle(path), hints)
    content = _load(find_file(name))
    if "blueprint" not in content:
        return _from_foreign(recognize(content, name), hints, continue_training, guess_reading, name)
    if continue_training:
        raise UserError(
            f"{name} is tts-core's own: to continue its run, keep that run's --exp-dir, "
            "and leave out --pretrained-model-path and --continue-training"
        )
    return _from_ours(Bundle(blueprint_of(content, path), content["model"], name), hints)


def _load(path: Path) -> Checkpoint:
    if path.suffix.lower() != ".safetensors":
        return load_checkpoint(path)
    try:
        return safetensors.torch.load_file(path)
    except SafetensorError as error:
        raise UserError(f"{path} is damaged ({first_line(error)}): copy or download it again") from error


def _from_ours(bundle: Bundle, hints: Hints) -> Pretrained:
    spec = f5_spec_of(bundle)
    check_hints(hints, spec, bundle.source)
    check_weights(_meta_model(spec.arch), bundle.weights, bundle.source)
    own = vocoder if isinstance(vocoder := default_vocoder(bundle), StoredVocoder) else None
    return Pretrained(with_chosen_reading(hints, spec, bundle.source), bundle.weights, None, own)


def _from_foreign(
    foreign: ForeignCheckpoint, hints: Hints, continue_training: bool, guess_reading: bool, source: str
) -> Pretrained:
    stored = (foreign.live or foreign.ema if continue_training else foreign.ema or foreign.live) or {}
    arch = architecture_of(stored, source)
    model = _meta_model(arch)
    weights = _checked_fp32(stored, model, source)
    continuation = None
    if continue_training:
        moments = named_moments(foreign.optimizer if foreign.live else None, model, source)
        update = foreign.update or int(next(iter(moments.values()))["step"])
        continuation = Continuation(update, moments, _checked_fp32(foreign.ema, model, source) if foreign.ema else None)
    spec = with_chosen_reading(hints, complete_spec(hints, foreign, arch, source, guess_reading), source)
    log.info(
        "Read the %s of %s, in %s's layout", "EMA" if stored is foreign.ema else "weights", source, foreign.trainer
    )
    return Pretrained(spec, weights, continuation)


def _meta_model(arch: F5Architecture) -> F5:
    with torch.device("meta"):
        return F5(arch)


def _checked_fp32(stored: Weights, model: F5, source: str) -> Weights:
    check_weights(model, stored, source)
    if others := [name for name, weight in stored.items() if not weight.is_floating_point()]:
        raise UserError(f"{source} stores {others[0]} as {stored[others[0]].dtype}: use an unquantised file")
    weights = {name: weight.float().contiguous() for name, weight in stored.items()}
    # Restore the exact RoPE frequencies: half precision rounds them enough to rotate late frames by much of a radian.
    exact = Rotary(model.arch).inv_freq
    if torch.allclose(weights[_INV_FREQ], exact, rtol=torch.finfo(stored[_INV_FREQ].dtype).eps, atol=0):
        weights[_INV_FREQ] = exact
    return weights
