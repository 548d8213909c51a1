import math

import pytest
import torch

from tts_core.audio.config import MELS
from tts_core.audio.mel import log_mel
from tts_core.audio.rooms import in_random_rooms


@pytest.mark.parametrize("name", MELS)
def test_a_burst_rings_on_in_most_rooms_and_padding_is_not_heard(name):
    torch.manual_seed(0)
    dry = log_mel(torch.cat([torch.zeros(9600), 0.1 * torch.randn(4800), torch.zeros(19200)]), MELS[name])
    mel, real = dry.repeat(100, 1, 1), torch.ones(100, len(dry), dtype=torch.bool)
    real[:, -5:] = False

    def heard(padding):
        torch.manual_seed(1)
        return in_random_rooms(mel.where(real[..., None], padding), real, MELS[name])[:, :-5]

    rooms = heard(0.0)
    assert rooms.isfinite().all() and rooms.equal(heard(9.0))
    assert 10 < (rooms == dry[:-5]).flatten(1).all(dim=1).sum() < 30
    before, after, later = (rooms[:, round(s / MELS[name].frame_shift_s), 20:50].mean(dim=1) for s in (0.2, 0.66, 1.2))
    assert 50 < ((after - before.maximum(later)) > math.log(1.5)).sum() < 80
