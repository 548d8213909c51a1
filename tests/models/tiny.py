"""Tiny random F5 models: ours, and F5-TTS's as the oracle."""

import torch

from tests.peers import f5_tts
from tts_core.models.f5.architecture import F5Architecture
from tts_core.models.f5.flow import F5
from tts_core.models.f5.text import Text

TINY = {"vocab_size": 12, "dim": 32, "depth": 2, "heads": 3, "head_dim": 8, "text_dim": 16, "text_depth": 2}


def architecture(**changes):
    return F5Architecture(**{**TINY, "dropout": 0.0, **changes})


@torch.no_grad()
def randomized(module, seed=0):
    """A new model has layers of zeros, and would agree with anything."""
    generator = torch.Generator().manual_seed(seed)
    for weight in module.parameters():
        weight.add_(0.1 * torch.randn(weight.shape, generator=generator))
    return module.eval()


def tiny_f5(**changes):
    torch.manual_seed(0)
    return randomized(F5(architecture(**changes)))


def upstream_f5(arch, seed=0, solver="euler"):
    torch.manual_seed(seed)
    dit = f5_tts("model.backbones.dit").DiT(
        dim=arch.dim,
        depth=arch.depth,
        heads=arch.heads,
        dim_head=arch.head_dim,
        ff_mult=arch.ff_mult,
        mel_dim=arch.num_mels,
        text_num_embeds=arch.vocab_size,
        text_dim=arch.text_dim,
        conv_layers=arch.text_depth,
        qk_norm="rms_norm" if arch.qk_norm else None,
        long_skip_connection=arch.long_skip,
        **({"text_mask_padding": False, "pe_attn_head": 1} if arch.variant == "v0" else {}),
    )
    cfm = f5_tts("model.cfm").CFM(dit, odeint_kwargs={"method": solver}, num_channels=arch.num_mels)
    return randomized(cfm, seed)


def inputs(arch, batch=2, num_frames=37):
    """A noisy mel, a prompt mel, token ids and times, with no padding."""
    torch.manual_seed(1)
    noisy, prompt = torch.randn(2, batch, num_frames, arch.num_mels)
    return noisy, prompt, torch.randint(arch.vocab_size, (batch, 9)), torch.rand(batch)


@torch.no_grad()
def velocity(model, noisy, prompt, ids, time, conditional=True):
    """What upstream's DiT computes, from ours."""
    mask, drop = torch.ones(noisy.shape[:2], dtype=torch.bool), torch.full((len(ids),), not conditional)
    text = model.transformer.text_embed(Text(ids, torch.full((len(ids),), ids.shape[1])), mask, drop)
    return model.transformer(noisy, prompt * conditional, text, time, mask)


def assert_within(actual, expected, tolerance):
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=0)
