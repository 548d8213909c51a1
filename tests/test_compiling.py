"""Compiled code against eager fp32. These trace as a real run does, but build no kernels."""

import copy
import logging
import random

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch._dynamo.testing import CompileCounterWithBackend

from tests import tiny_codec
from tests.checkpoint.published_vocoders import BIGVGAN_CONFIG, save_bigvgan
from tests.models.tiny import assert_within, tiny_f5
from tts_core.audio.config import MELS
from tts_core.models.discriminators import MIN_SAMPLES, Discriminators
from tts_core.models.f5.architecture import ALIGNED
from tts_core.models.f5.ode import SamplingConfig
from tts_core.models.f5.text import Text
from tts_core.models.layers import length_mask
from tts_core.models.speech_tokenizer.model import SpeechTokenizer
from tts_core.pretrained.vocoders import load_vocoder
from tts_core.runtime.compiling import CompiledBlocks, bucket, is_compiled, relative_error

CPU = torch.device("cpu")
SHALLOW = {"depth": 1, "text_depth": 1}


@pytest.fixture(autouse=True)
def fresh_compiler(monkeypatch):
    # Or pytest attaches its handlers to this logger, for which torch then writes out every graph.
    monkeypatch.setattr(logging.getLogger("torch.__trace"), "propagate", True)
    yield
    torch.compiler.reset()


@pytest.fixture
def graphs(request):
    """Counts what is compiled. The backward pass is traced too if a test asks for aot_eager."""
    counter = CompileCounterWithBackend(getattr(request, "param", "eager"))
    with torch.compiler.set_stance(force_backend=counter):
        yield counter


with_backward = pytest.mark.parametrize("graphs", ["aot_eager"], indirect=True)


def speech(*lengths, padding=0.0):
    generator, num_frames = torch.Generator().manual_seed(0), torch.tensor(lengths)
    mel = torch.randn(len(lengths), max(lengths), 100, generator=generator)
    durations = torch.stack([num_frames // 2, num_frames - num_frames // 2], dim=1)
    text = Text(torch.randint(12, durations.shape, generator=generator), torch.full_like(num_frames, 2), durations)
    return mel.masked_fill(~length_mask(num_frames, max(lengths))[..., None], padding), num_frames, text


def loss_and_gradients(net, loss_of):
    torch.manual_seed(0)
    loss = loss_of(net.train())
    return loss, torch.autograd.grad(loss, list(net.parameters()), materialize_grads=True)


@torch.no_grad()
def sample(model, mel, num_frames, text, dtype=None):
    with torch.autocast("cpu", dtype, enabled=dtype is not None):
        *_, end = model.trajectory(mel.flip(2), mel, num_frames // 3, num_frames, text, SamplingConfig(2))
    return end[length_mask(num_frames, mel.shape[1])]


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 10**6))
def test_a_bucket_holds_its_length_and_wastes_little(length):
    assert length <= bucket(length) <= max(length + 15, length * 17 / 16)
    assert bucket(length) % 16 == 0 and bucket(bucket(length)) == bucket(length)


def test_there_are_few_buckets():
    assert len({bucket(length) for length in range(1, 4097)}) == 80
    assert {bucket(length, per_octave=1) for length in range(1, 257)} == {16, 32, 64, 128, 256}


def test_the_relative_error_sees_nan_and_zeros():
    one, zero = torch.ones(4), torch.zeros(4)
    assert relative_error([1.5 * one, one], [one, one]) == pytest.approx(0.5 / 2**0.5)
    assert relative_error([one * torch.nan], [one]) == relative_error([one], [zero]) == torch.inf
    assert relative_error([zero], [zero]) == relative_error([one], [one * torch.nan]) == 0


def test_a_job_of_unknown_length_is_compiled_once_it_has_been_long(graphs):
    model, counts = tiny_f5(**SHALLOW), []
    model.compile_for_sampling(CPU, torch.float32, min_calls=3)
    for _ in range(2):  # of two evaluations each
        sample(model, *speech(16))
        counts.append(graphs.frame_count)
    assert counts == [0, 1]


def test_a_machine_without_a_compiler_runs_eager_and_says_so_once(caplog):
    model = tiny_f5(depth=1, text_depth=0)
    expected = sample(model, *speech(16))
    with torch._inductor.config.patch({"cpp.cxx": ("no-such-compiler",), "fx_graph_cache": False}):
        model.compile_for_sampling(CPU, torch.float32, min_calls=0)
        assert torch.equal(sample(model, *speech(16)), expected)
    assert caplog.text.count("running eager") == 1 and "compiler" in caplog.text and not is_compiled(model)


def test_a_miscompiled_block_is_never_heard(caplog):
    model = tiny_f5(**SHALLOW)
    expected = sample(model, *speech(16))
    model.compile_for_sampling(CPU, torch.float32, min_calls=0)
    with torch.compiler.set_stance(force_backend=lambda graph, _: lambda *args: [2 * each for each in graph(*args)]):
        assert torch.equal(sample(model, *speech(16)), expected)
    assert caplog.text.count("running eager") == 1 and "100% off" in caplog.text


def test_an_error_that_eager_code_shares_is_raised(graphs, caplog):
    compiled = CompiledBlocks([layer := nn.Linear(2, 2)])
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        layer(torch.ones(1, 3))
    assert compiled.problem is None and "running eager" not in caplog.text


@with_backward
def test_f5_trains_as_eager_whatever_the_padding(graphs):
    eager, compiled = tiny_f5(**SHALLOW), tiny_f5(**SHALLOW)
    CompiledBlocks(compiled.transformer.blocks())
    expected = loss_and_gradients(eager, lambda net: torch.div(*net(*speech(23, 9))[:2]))
    found = loss_and_gradients(compiled, lambda net: torch.div(*net(*speech(23, 9, padding=50))[:2]))
    assert_within(found, expected, 1e-5)
    assert graphs.frame_count == 3  # one for each kind of block, so none is broken in parts


def test_checkpoints_are_the_same_with_and_without_compiling(graphs):
    eager, compiled = tiny_f5(**SHALLOW), tiny_f5(**SHALLOW)
    CompiledBlocks(compiled.transformer.blocks())
    assert_within(compiled.state_dict(), eager.state_dict(), 0)
    before = sample(compiled, *speech(9))
    compiled.load_state_dict({name: 0.5 * weight for name, weight in eager.state_dict().items()})
    eager.load_state_dict(compiled.state_dict())
    assert_within(sample(compiled, *speech(9)), sample(eager, *speech(9)), 1e-4)
    assert (sample(compiled, *speech(9)) - before).abs().max() > 0.1


def test_an_epoch_compiles_a_bounded_number_of_times(graphs):
    model, rng = tiny_f5(depth=2).train(), random.Random(0)
    CompiledBlocks(model.transformer.transformer_blocks)
    for _ in range(30):
        model(*speech(*(rng.randint(2, 120) for _ in range(rng.randint(1, 5)))))
    assert 1 <= graphs.frame_count <= 4


@pytest.mark.parametrize("options", [{}, {**ALIGNED, "local_window": 3}], ids=["padded", "aligned"])
def test_a_request_list_meets_few_graphs_and_shapes_and_sounds_as_eager(graphs, options):
    eager, compiled, shapes = tiny_f5(**SHALLOW, **options), tiny_f5(**SHALLOW, **options), set()
    compiled.compile_for_sampling(CPU, torch.float32, min_calls=0)
    compiled.transformer.text_embed.register_forward_hook(lambda _, __, frames: shapes.add(frames.shape[1]))
    for length in range(5, 64, 3):
        assert_within(sample(compiled, *speech(length, 4, padding=50)), sample(eager, *speech(length, 4)), 1e-4)
    assert shapes == {16, 32, 48, 64} and 1 <= graphs.frame_count <= 2


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.bfloat16, 0.02), (torch.float16, 0.003)])
def test_half_precision_weights_sample_near_fp32(dtype, tolerance):
    model = tiny_f5()
    exact, autocast_alone = (sample(model, *speech(32, 9), each) for each in (None, dtype))
    model.compile_for_sampling(CPU, dtype)
    found = sample(model, *speech(32, 9), dtype)
    assert torch.equal(found, autocast_alone) and 0 < (found - exact).norm() < tolerance * exact.norm()


def test_bigvgan_equals_its_package_at_any_length_with_few_graphs(graphs, tmp_path):
    one_width = {**BIGVGAN_CONFIG, "upsample_rates": [256], "upsample_kernel_sizes": [256]}
    theirs, ours = save_bigvgan(tmp_path, config=one_width), load_vocoder(str(tmp_path), MELS["bigvgan"])
    ours.compile_for_inference(min_calls=0)
    for length in (1, 2, 7, 24, 25, 40, 61):  # the longer ones are made in two windows
        mel = torch.randn(1, 100, length)
        assert_within(ours(mel), theirs(mel), 1e-5)
    assert 1 <= graphs.frame_count <= 2


@with_backward
def test_the_codec_and_its_discriminators_train_as_eager(graphs):
    torch.manual_seed(0)
    eager = nn.ModuleList([SpeechTokenizer(tiny_codec.ARCH), Discriminators(["msd"], 1)])
    compiled, audio = copy.deepcopy(eager), 0.1 * torch.randn(2, MIN_SAMPLES)
    CompiledBlocks([net.blocks()[0] for net in compiled], dynamic=False)  # tracing all takes half a minute

    def loss_of(nets):
        verdicts = nets[1](nets[0](audio, torch.tensor([MIN_SAMPLES, 999])).audio)
        return sum(each.logits.square().mean() for family in verdicts.values() for each in family)

    assert_within(loss_and_gradients(compiled, loss_of), loss_and_gradients(eager, loss_of), 1e-5)
    assert graphs.frame_count == 2
