import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tts_core.audio.edit import cross_fade, rms, trim_silence

seeded = settings(derandomize=True, deadline=None, max_examples=60)
lengths = st.lists(st.integers(0, 40), min_size=1, max_size=5)


def buzz(length):
    return 1.0 - 2 * (torch.arange(length) % 2)


def test_rms_of_a_sine():
    assert rms(torch.sin(torch.arange(1000) * torch.pi / 50)) == pytest.approx(0.5**0.5)


@seeded
@given(st.integers(0, 3000), st.integers(640, 2000), st.integers(0, 3000), st.sampled_from([1e-3, 1.0]))
def test_trimming_keeps_all_the_sound_and_a_margin(before, length, after, level):
    audio = level * torch.cat([1e-4 * buzz(before), buzz(length), 1e-4 * buzz(after)])
    trimmed = trim_silence(audio, 8000)  # the margin is 800 samples, and a window 80
    loud = (trimmed.abs() == audio.max()).nonzero()[:, 0]
    assert len(loud) == length
    assert min(before, 800) <= loud[0] < 880
    assert min(after, 800) <= len(trimmed) - 1 - loud[-1] < 880


def test_trimming_leaves_inner_pauses_and_pure_silence():
    audio = torch.cat([buzz(800), torch.zeros(8000), buzz(800)])
    assert trim_silence(audio, 8000).equal(audio)
    assert len(trim_silence(torch.zeros(5000), 8000)) == 5000


@seeded
@given(lengths, st.integers(0, 30))
def test_fading_keeps_a_steady_level_and_loses_only_the_overlaps(sizes, overlap):
    joined, starts = cross_fade([torch.ones(size) for size in sizes], overlap)
    assert joined.eq(1).all()
    assert sum(sizes) - overlap * (len(sizes) - 1) <= len(joined) == starts[-1] + sizes[-1] <= sum(sizes)
    assert len(starts) == len(sizes) and starts == sorted(starts)


@seeded
@given(lengths, st.integers(0, 30))
def test_each_piece_lies_at_its_start(sizes, overlap):
    pieces = [100.0 * number + torch.arange(size) for number, size in enumerate(sizes)]
    joined, starts = cross_fade(pieces, overlap)
    for piece, start in zip(pieces, starts, strict=True):
        inner = slice(overlap, max(0, len(piece) - overlap))
        assert joined[start : start + len(piece)][inner].equal(piece[inner])


def test_the_fade_is_linear():
    joined, starts = cross_fade([torch.zeros(6), torch.full((6,), 4.0)], 5)
    assert (joined.tolist(), starts) == ([0, 0, 1, 2, 3, 4, 4], [0, 1])
