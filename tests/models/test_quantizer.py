import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tts_core.models.speech_tokenizer.quantizer import KMEANS_VECTORS_PER_CODE, ResidualQuantizer
from tts_core.train.compile_check import leaving_no_trace

SIZE, DIMENSION = 16, 4


def feed(quantizer, x, **options):
    return quantizer(x[None], torch.ones(1, len(x), dtype=torch.bool), **options)


def started(num_layers=3):
    torch.manual_seed(0)
    quantizer = ResidualQuantizer(num_layers, SIZE, DIMENSION)
    feed(quantizer, torch.randn(200, DIMENSION))
    assert quantizer.started
    return quantizer


def state(quantizer):
    return {name: buffer.clone() for name, buffer in quantizer.state_dict().items()}


def test_kmeans_waits_for_more_vectors_than_codes_and_stays_in_scale():
    torch.manual_seed(0)
    quantizer = ResidualQuantizer(2, SIZE, DIMENSION)
    for _ in range(KMEANS_VECTORS_PER_CODE * 2):
        assert not quantizer.started
        x = torch.randn(SIZE // 2, DIMENSION)
        assert torch.equal(feed(quantizer, x).total[0], x)
    assert quantizer.started
    first = quantizer.codebooks.clone()
    nearest = quantizer.encode(quantizer.gathered[None])[0, 0]
    torch.testing.assert_close(first[0], torch.stack([quantizer.gathered[nearest == n].mean(0) for n in range(SIZE)]))
    feed(quantizer, x)
    assert (quantizer.codebooks - first).abs().max() < 0.1


def test_empty_clusters_do_not_blow_up():
    quantizer, x = ResidualQuantizer(2, SIZE, DIMENSION), torch.eye(DIMENSION).repeat(SIZE, 1)
    for _ in range(3):
        feed(quantizer, x)
    assert quantizer.codebooks.abs().max() <= 1 + 1e-6


def test_neither_evaluation_nor_a_held_back_start_changes_anything():
    fresh, x = ResidualQuantizer(2, SIZE, DIMENSION), torch.randn(500, DIMENSION)
    feed(fresh, x, may_start=False)
    feed(fresh.eval(), x)
    assert fresh.num_gathered == 0
    quantizer = started().eval()
    before = state(quantizer)
    feed(quantizer, x)
    torch.testing.assert_close(state(quantizer), before, rtol=0, atol=0)


def test_loading_a_state_or_undoing_a_trial_decides_whether_it_quantizes():
    quantizer, x = ResidualQuantizer(3, SIZE, DIMENSION), torch.randn(200, DIMENSION)
    with leaving_no_trace({"model": quantizer}):
        feed(quantizer, x)
        assert quantizer.started
    assert feed(quantizer, x, may_start=False).commitment == 0
    quantizer.load_state_dict(state(started()))
    assert feed(quantizer, x).commitment > 0


def test_a_dead_code_is_replaced_and_stays_replaced():
    quantizer = started(1)
    quantizer.codebooks[0, 3], quantizer.counts[0, 3], quantizer.sums[0, 3] = 100, 0.01, 1
    x = torch.randn(100, DIMENSION)
    feed(quantizer, x)
    replaced = quantizer.codebooks[0, 3].clone()
    assert (x - replaced).norm(dim=1).min() < 1e-5
    feed(quantizer, x)
    assert (quantizer.codebooks[0, 3] - replaced).norm() < 0.1


def test_batches_with_fewer_vectors_than_codes_do_not_kill_the_codes_in_use():
    quantizer = started(1)
    quantizer.counts.fill_(0.5)
    quantizer.sums.copy_(quantizer.codebooks * 0.5)
    before = quantizer.codebooks.clone()
    for step in range(50):
        feed(quantizer, before[0, step % 2 :: 2])
    torch.testing.assert_close(quantizer.codebooks, before)


def test_every_layers_commitment_reaches_the_encoder():
    quantizer, x = started().eval(), torch.randn(10, DIMENSION, requires_grad=True)
    output = feed(quantizer, x)
    residual, distances = x, []
    for vectors in quantizer.vectors(quantizer.encode(x[None]))[:, 0]:
        residual = residual - vectors
        distances.append(residual.square().mean())
    wanted = torch.stack(distances).mean()
    torch.testing.assert_close(output.commitment, wanted)
    torch.testing.assert_close(*(torch.autograd.grad(each, x)[0] for each in (output.commitment, wanted)))
    for passed in (output.first, output.total):
        assert torch.equal(torch.autograd.grad(passed.sum(), x, retain_graph=True)[0], torch.ones_like(x))


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.integers(1, 30), st.integers(1, 30))
def test_padding_teaches_nothing(real, padding):
    alone, padded = started(), started()
    x = torch.cat([torch.randn(real, DIMENSION), torch.full((padding, DIMENSION), 50.0)])
    output = padded(x[None], torch.arange(len(x))[None] < real)
    torch.testing.assert_close(output.commitment, feed(alone, x[:real]).commitment)
    torch.testing.assert_close(padded.counts, alone.counts)
    assert padded.codebooks.abs().max() < 10


@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_a_non_finite_batch_spares_the_codebooks(bad):
    quantizer, x = started(), torch.randn(20, DIMENSION)
    before, x[3, 1] = state(quantizer), bad
    feed(quantizer, x)
    torch.testing.assert_close(state(quantizer), before, rtol=0, atol=0)


def test_autocast_changes_no_code():
    plain, mixed, x = started(), started(), torch.randn(300, DIMENSION)
    torch.manual_seed(1)
    feed(plain, x)
    torch.manual_seed(1)
    with torch.autocast("cpu", torch.bfloat16):
        feed(mixed, x)
    torch.testing.assert_close(state(mixed), state(plain), rtol=0, atol=0)


def test_a_step_reads_no_value_on_the_host(monkeypatch):
    quantizer, x = started(), torch.randn(20, DIMENSION)
    feed(quantizer, x)
    before = quantizer.counts.clone()
    for name in ("__bool__", "__int__", "__float__", "item", "tolist", "cpu"):
        monkeypatch.setattr(torch.Tensor, name, lambda _: pytest.fail("a GPU would be waited for"))
    feed(quantizer, x)
    assert not torch.equal(quantizer.counts, before)


def test_restoring_the_buffers_takes_back_the_start():
    quantizer, x = started(), torch.randn(5, DIMENSION)
    assert not torch.equal(feed(quantizer, x).total[0], x)
    quantizer.load_state_dict(ResidualQuantizer(3, SIZE, DIMENSION).state_dict())
    assert torch.equal(feed(quantizer, x).total[0], x)
