"""One forward pass of each stored network on fixed inputs, which catches misread weights and pins nothing else.

forward.npz holds what release 0.2.0 gave for the `passes` of `BUNDLES`, and is never written again. From format 3
on, each folder has a forward.npz of its own.
"""

import math
from unittest import mock

import torch

from tts_core.checkpoint.bundle import read_bundle
from tts_core.checkpoint.weights import build_with_weights
from tts_core.models.aligner import Aligner
from tts_core.models.cleaner import Cleaner
from tts_core.models.f5.flow import F5
from tts_core.models.f5.ode import SamplingConfig
from tts_core.models.f5.text import Text
from tts_core.models.tacotron import model as tacotron
from tts_core.specs.cleaner import CleanerSpec
from tts_core.specs.f5 import AlignerSpec, TokenF5Spec, f5_spec_of
from tts_core.specs.llm_f5 import flow_of
from tts_core.specs.tacotron import load_tacotron

IDS, NUM_TOKENS, NUM_FRAMES = torch.tensor([[0, 1, 2, 3]]), torch.tensor([4]), torch.tensor([12])


def fixed(*shape, phase=0):
    return (torch.arange(math.prod(shape), dtype=torch.float64).square() + phase).sin().float().reshape(shape)


MEL, PITCH = 2 * fixed(1, 12, 100) - 4, torch.linspace(100, 200, 12)[None]


def _f5(bundle):
    spec = f5_spec_of(bundle)
    model = build_with_weights(bundle.weights, lambda: F5(spec.arch), "F5", bundle.source).eval()
    text, pitch, outputs = Text(IDS, NUM_TOKENS, torch.tensor([[2, 4, 3, 3]])), None, {}
    if spec.speakers:
        text = text._replace(speaker=torch.tensor([spec.speakers.row_of(spec.speakers.default)]))
    if model.intonation:
        text = text._replace(phrasing=fixed(1, 4, model.intonation.phrasing[0].in_features))
        pitch = PITCH
        outputs["pitch"] = model.intonation.predict(text, 12, None, 0)
    inputs = fixed(1, 12, 100, phase=1), MEL, torch.tensor([3]), NUM_FRAMES, text
    first, last = model.trajectory(*inputs, SamplingConfig(num_steps=1, cfg_strength=0.0), pitch)
    if spec.speakers:  # that one step had a time of its own
        *_, guided = model.trajectory(*inputs, SamplingConfig(num_steps=2, cfg_strength=1.0), pitch)
        outputs["guided"] = (guided - model.mel_mean)[:, 3:]
        outputs["durations"] = model.intonation.durations(text)
        outputs["range"] = torch.tensor(model.intonation.range_for(text, None))
    if spec.speakers or (model.intonation and isinstance(spec, TokenF5Spec)):  # unvoiced frames hide it in the pitch
        outputs["contours"] = model.intonation.contours(text, torch.ones(1, 12, dtype=torch.bool))
    # Neither the noise nor the corpus's mean may hide the network's share.
    outputs["step"] = (last - (first if spec.arch.prediction == "velocity" else model.mel_mean))[:, 3:]
    return outputs | {"noise": first[:, 3], "sampling": torch.tensor(list(vars(spec.sampling).values()))}


def _aligner(bundle):
    spec = AlignerSpec.of(bundle)
    model = Aligner(spec.arch, spec.tokenizer.vocabulary.tokens).eval()
    model.load_state_dict(bundle.weights)
    alignment = model.align(MEL, NUM_FRAMES, IDS, NUM_TOKENS)
    outputs = {"durations": model.log_durations(IDS, NUM_TOKENS), "loss": alignment.loss}
    if spec.arch.room_dim:
        outputs["room"] = model.features(MEL, NUM_FRAMES) - model.features(MEL, NUM_FRAMES, is_dry=True)
    return outputs


def _cleaner(bundle):
    """With the pitch given, since the best path through its logits could turn on rounding."""
    spec = CleanerSpec.of(bundle)
    model = build_with_weights(bundle.weights, lambda: Cleaner(spec.arch, spec.mel), "cleaner", bundle.source).eval()
    estimate = model(MEL, PITCH)
    return {"mel": estimate.mel, "pitch_logits": estimate.pitch_logits[:, ::4], "voicing": estimate.voicing_logit}


def _tacotron(bundle):
    model, spec = load_tacotron(bundle)
    text = tacotron.Text(IDS, NUM_TOKENS, torch.tensor([spec.voice_of("bob")]))
    with mock.patch("torch.rand", lambda *shape, **_: torch.full(shape, 0.75)):  # its dropout stays on
        return model(text, MEL, NUM_FRAMES, int(model.reduction))._asdict()


_BY_KIND = {
    "f5": _f5,
    "token_f5": _f5,
    "llm_f5": lambda bundle: _f5(flow_of(bundle)),
    "aligner": _aligner,
    "cleaner": _cleaner,
    "tacotron": _tacotron,
}
_IN_BOTH = ("f5_aligned", "f5_aligned/aligner", "llm_f5", "tacotron")
BUNDLES = [
    *(f"format_1/bundles/{name}" for name in (*_IN_BOTH, "f5_padded", "token_f5")),
    *(f"format_2/bundles/{name}" for name in (*_IN_BOTH, "distilled")),
]
_IN_FORMAT_3 = ("base", "base/aligner", "base/cleaner", "f5_aligned", "f5_aligned/aligner", "f5_padded", "llm_f5")
OWN_BUNDLES = {"format_3": [*(f"bundles/{name}" for name in _IN_FORMAT_3), "exp/export"]}
"""Those in each folder's own forward.npz."""


@torch.no_grad()
def forward_pass(bundle):
    return {key: value.numpy() for key, value in _BY_KIND[bundle.blueprint.config["kind"]](bundle).items()}


def passes(folder, names):
    found = {name: forward_pass(read_bundle(folder / name)) for name in names}
    return {f"{name}:{key}": value for name, outputs in found.items() for key, value in outputs.items()}
