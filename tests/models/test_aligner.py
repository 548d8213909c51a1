from itertools import combinations, pairwise

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.utils.rnn import pad_sequence

from tests.models.tiny import assert_within, randomized
from tts_core.models.aligner import Aligner, AlignerArchitecture
from tts_core.models.layers import length_mask
from tts_core.models.monotonic import monotonic_alignment_search

TOKENS = " abcdefg"


def new_aligner():
    torch.manual_seed(0)
    return Aligner(AlignerArchitecture(len(TOKENS), num_mels=24, dim=24, num_cepstra=8, duration_depth=1), TOKENS)


def path_score(scores, durations):
    return float(scores[torch.arange(len(scores)), torch.repeat_interleave(torch.as_tensor(durations))].sum())


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.tuples(st.integers(1, 5), st.integers(0, 4)), min_size=1, max_size=3), st.integers(0, 999))
def test_monotonic_search_equals_brute_force(sizes, seed):
    num_tokens, spare = torch.tensor(sizes).T
    num_frames = num_tokens + spare
    # Whole numbers, so that there are ties.
    scores = torch.randint(-4, 5, (len(sizes), 10, 6), generator=torch.Generator().manual_seed(seed)).float()
    found = monotonic_alignment_search(scores, num_frames, num_tokens)
    for item, durations, frames, tokens in zip(scores, found, num_frames.tolist(), num_tokens.tolist(), strict=True):
        assert durations[:tokens].min() >= 1 and durations[:tokens].sum() == durations.sum() == frames
        splits = ((0, *inner, frames) for inner in combinations(range(1, frames), tokens - 1))
        best = max(path_score(item[:frames], [end - start for start, end in pairwise(each)]) for each in splits)
        assert path_score(item[:frames], durations) == best


@pytest.mark.parametrize("progress", [0.1, 1.0])
def test_an_utterance_aligns_the_same_alone_and_among_garbage(progress):
    aligner = randomized(new_aligner())
    num_frames, num_tokens = torch.tensor([17, 60, 6, 1]), torch.tensor([5, 9, 6, 1])
    mel, ids = torch.randn(4, 60, 24), torch.randint(len(TOKENS), (4, 9))
    mel[~length_mask(num_frames, 60)] *= 100
    together, total, _ = aligner(mel, num_frames, ids, num_tokens, progress)
    assert together.durations.sum(dim=1).equal(num_frames)
    assert (together.durations > 0).equal(length_mask(num_tokens, 9))
    for item, (frames, tokens) in enumerate(zip(num_frames, num_tokens, strict=True)):
        alone, part, _ = aligner(
            mel[None, item, :frames], frames[None], ids[None, item, :tokens], tokens[None], progress
        )
        assert together.durations[item, :tokens].equal(alone.durations[0])
        assert_within(together.loss[item], alone.loss[0], 1e-4)
        assert_within(together.misfit[item], alone.misfit[0], 1e-4)
        total = total - part
    assert abs(total) < 1e-3


def made_up_corpus(size):
    """Each token is a spectrum of its own in noise, held for a length of its own give or take two frames."""
    spectra, usual = 2 * torch.randn(len(TOKENS), 24), torch.tensor([4, 5, 10, 6, 12, 5, 8, 7])
    ids = [torch.randint(1, len(TOKENS), (int(torch.randint(6, 11, ())),)).cumsum(0) % len(TOKENS) for _ in range(size)]
    durations = [usual[each] + torch.randint(-2, 3, each.shape) for each in ids]
    mels = [spectra[each.repeat_interleave(frames)] for each, frames in zip(ids, durations, strict=True)]
    mel, ids, durations = (pad_sequence(each, batch_first=True) for each in (mels, ids, durations))
    return mel + 0.5 * torch.randn_like(mel), ids, durations, usual


def test_learns_known_durations_and_notices_a_wrong_transcript():
    aligner, steps = new_aligner(), 120
    mel, ids, durations, usual = made_up_corpus(96)
    corpus = mel, durations.sum(1), ids, (durations > 0).sum(1)
    optimizer = torch.optim.Adam(aligner.parameters(), 1e-2)
    for step in range(steps):
        chosen = torch.randint(80, (12,))
        batch = [each[chosen] for each in corpus]
        alignment, duration_loss, _ = aligner(*batch, step / steps)
        optimizer.zero_grad()
        (alignment.loss.sum() / batch[1].sum() + duration_loss / batch[3].sum()).backward()
        assert all(weight.grad is not None for weight in aligner.parameters())  # as DDP needs, at every stage
        optimizer.step()

    mel, num_frames, ids, num_tokens = (each[80:] for each in corpus)
    found, real = aligner.eval().align(mel, num_frames, ids, num_tokens), durations[80:] > 0
    errors = (found.durations.cumsum(1) - durations[80:].cumsum(1))[real].abs().float()
    assert errors.mean() < 0.5 and errors.max() <= 3
    assert (aligner.log_durations(ids, num_tokens).exp() - usual[ids])[real].abs().mean() < 1
    swapped = aligner.align(mel, num_frames, ids.roll(1, 0), num_tokens.roll(1))
    assert swapped.misfit.min() > found.misfit.max()
    features = aligner.features(mel, num_frames)
    right = aligner.gain_without_text(features, num_frames, found)
    assert aligner.gain_without_text(features, num_frames, swapped).min() > right.max()
    alone = features[:1, : num_frames[0]], num_frames[:1]
    assert_within(
        aligner.gain_without_text(*alone, aligner.align_features(*alone, ids[:1], num_tokens[:1])), right[:1], 1e-3
    )
