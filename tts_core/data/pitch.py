"""The pitch of each frame, stored in an aligned cut."""

import base64

import numpy as np
import torch
from lhotse.cut import Cut
from torch import Tensor

from tts_core.audio.config import MelConfig
from tts_core.audio.pitch import pitch_of_mel_frames
from tts_core.base.errors import UserError
from tts_core.data.features import cut_audio, num_frames
from tts_core.data.manifests import with_custom

PITCH = "frame_pitch"
"""The custom field: Hz as little-endian float16, in base64. A list would take ten times the memory in a sampler."""


def with_pitch(cut: Cut, mel: MelConfig) -> Cut:
    pitch = pitch_of_mel_frames(cut_audio(cut, mel.sample_rate), mel, num_frames(cut.duration, mel))
    return with_custom(cut, {PITCH: base64.b64encode(pitch.numpy().astype("<f2").tobytes()).decode()})


def stored_pitch(cut: Cut) -> Tensor:
    """In Hz, and 0 where unvoiced. For a crop, this is the pitch of the whole cut."""
    if PITCH not in (cut.custom or {}):
        raise UserError(
            f"cut {cut.id} has no pitch: run ./prepare.sh again, or tts-core align, "
            "or train with --pitch-conditioning False"
        )
    return torch.from_numpy(np.frombuffer(base64.b64decode(cut.custom[PITCH]), "<f2").astype(np.float32))
