import torch

from tts_core.semantic.projection import phonetic_projection


def test_the_projection_keeps_the_sounds_apart_and_drops_a_far_larger_difference_between_speakers():
    torch.manual_seed(0)
    sounds, voices = torch.randn(4, 12), 10 * torch.randn(3, 12)
    orders = [torch.randperm(4) for _ in range(30)]
    alignments = [(["abcd"[each] for each in order], [8, 24, 12, 16]) for order in orders]
    labels = [order.repeat_interleave(torch.tensor([2, 6, 3, 4])) for order in orders]  # a token has four frames
    features = torch.cat([sounds[own] + voices[n % 3] + 0.1 * torch.randn(15, 12) for n, own in enumerate(labels)])
    is_same = torch.cat(labels)[:, None] == torch.cat(labels)

    def separates(points):
        distances = torch.cdist(points, points)
        return distances[is_same].max() < distances[~is_same].min()

    assert separates(features @ phonetic_projection(features, alignments, [15] * 30)) and not separates(features)
