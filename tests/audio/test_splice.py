import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tts_core.audio.splice import Patch, Recording, splice

RATE, FADE = 8000, 120


def sine(length, phase=0.0):
    return 0.5 * torch.sin(2 * torch.pi * 100 * torch.arange(length, dtype=torch.float64) / RATE + phase)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(0, 300), st.integers(0, 500), st.integers(2 * FADE, 500), st.integers(-50, 300), st.integers(0, 300))
def test_only_the_reported_places_change(lead, length, between, tail, context):
    second = lead + length + between
    samples = torch.rand(second + 100 + tail, 2, generator=torch.Generator().manual_seed(0), dtype=torch.float64) - 0.5
    audio, new = sine(400 + 2 * context), slice(context, context + 400)
    patches = [Patch(slice(lead, lead + length), audio, new), Patch(slice(second, second + 100), audio, new)]
    result, places = splice(Recording(samples, RATE, "FLOAT"), patches)

    def outside(audio, first, last):
        return torch.cat([audio[: first.start], audio[first.stop : last.start], audio[last.stop :]])

    old_places, new_places = zip(*places, strict=True)
    assert old_places[0] == slice(max(0, lead - FADE), lead + length + FADE)
    assert outside(result.samples, *new_places).equal(outside(samples, *old_places))


@pytest.mark.parametrize("phase", [0, 1, torch.pi])
def test_a_patch_slides_into_phase_and_takes_each_channels_level_and_offset(phase):
    levels, offsets = torch.tensor([1.5, 0.5]), torch.tensor([0.1, 0])
    recording = Recording(sine(4000)[:, None] * levels + offsets, RATE, "FLOAT")
    result, _ = splice(recording, [Patch(slice(1000, 2000), sine(3000, phase), slice(700, 2130))])
    assert len(result.samples) == pytest.approx(4430, abs=96)
    torch.testing.assert_close(result.samples, sine(len(result.samples))[:, None] * levels + offsets, atol=0.03, rtol=0)
