"""Compiled code on a real GPU, against the plain path."""

import copy

import pytest
import torch

from tests.checkpoint.published_vocoders import save_bigvgan
from tests.models import test_speech_lm as lm
from tests.models.tiny import tiny_f5
from tests.test_compiling import speech
from tests.tiny_tacotron import tacotron_flags, tiny_tacotron
from tts_core.audio.config import MELS
from tts_core.checkpoint.store import newest_checkpoint
from tts_core.models.f5.architecture import ALIGNED
from tts_core.models.f5.ode import SamplingConfig
from tts_core.models.f5.text import Text
from tts_core.models.layers import length_mask
from tts_core.models.speech_lm.decoder import Decoder
from tts_core.models.tacotron.model import Text as TacotronText
from tts_core.pretrained.vocoders import load_vocoder
from tts_core.recipe import DataConfig, F5Config, F5Flags, OptimConfig, TrainConfig, parse_flags
from tts_core.runtime.compiling import is_compiled, relative_error
from tts_core.runtime.devices import autocast
from tts_core.runtime.distributed import World
from tts_core.tasks.run import train_task
from tts_core.train import loop

CPU = torch.device("cpu")
CONDITIONINGS = pytest.mark.parametrize("options", [{}, {**ALIGNED, "local_window": 5}], ids=["padded", "aligned"])


@pytest.fixture
def gpu(device):
    if device.type != "cuda":
        pytest.skip("tests/test_compiling.py covers the CPU")
    yield device
    torch.compiler.reset()


@pytest.fixture
def assert_near(record_property):
    def check(found, expected, tolerance):
        error = relative_error([each.detach().cpu() for each in found], [each.detach().cpu() for each in expected])
        record_property("error", error)
        assert all(each.isfinite().all() for each in expected) and error <= tolerance, f"{error:.2g} off"

    return check


def moved(device, mel, num_frames, text):
    return mel.to(device), num_frames.to(device), Text(*(each.to(device) for each in text[:3]))


@CONDITIONINGS
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.bfloat16, 0.04), (torch.float16, 0.005)])
def test_masked_attention_and_its_gradient_equal_the_cpus(gpu, assert_near, options, dtype, tolerance):
    def run(device, dtype, padding):
        dit = tiny_f5(**options).transformer.to(device)
        mel, num_frames, text = moved(device, *speech(192, 1, 64, 191, 192))  # 64 mod 128 is hard on masked kernels
        mask = length_mask(num_frames, 192)
        mel = mel.masked_fill(~mask[..., None], padding)
        with autocast(device, dtype):
            output = dit(mel, mel.flip(2), dit.text_embed(text, mask, num_frames < 0), num_frames / 200, mask)[mask]
        return output, torch.autograd.grad(output.float().square().sum() / 100, list(dit.parameters()))

    (found, found_gradients), (expected, gradients) = run(gpu, dtype, 50), run(CPU, torch.float32, 0)
    assert_near([found], [expected], tolerance)
    assert_near(found_gradients, gradients, tolerance)


def f5_flags(data, exp_dir, *args):
    defaults = F5Flags(
        model=F5Config("tiny", "aligned", crop_duration=1, num_decoder_layers=1),
        data=DataConfig(data / "aligned", max_duration=None, max_cuts=3, num_buckets=1, num_workers=2),
        optim=OptimConfig(base_lr=1e-3, warmup_steps=10),
        train=TrainConfig(exp_dir, sample_interval=0, tensorboard=False, max_steps=1),
    )
    return parse_flags(F5Flags, defaults, list(args))


@pytest.mark.parametrize(
    "args",
    [
        "f5 --optimizer muon",
        "f5 --optimizer muon --pitch-conditioning True",
        "f5 --dtype float16 --accumulate-grad-steps 2",
        "tacotron --reduction-steps 15 --base-lr 3e-4 --warmup-steps 10",
    ],
)
def test_a_long_run_compiles_by_default_and_resumes_on_a_cpu(gpu, assert_near, tone_data, tmp_path, monkeypatch, args):
    kind, *args = args.split()
    monkeypatch.setattr(loop, "MIN_UPDATES_TO_COMPILE", 10)

    def train(name, device, steps, *more):
        make, folder = (f5_flags, tone_data) if kind == "f5" else (tacotron_flags, tone_data / "fbank")
        flags = make(folder, tmp_path / name, *args, "--max-steps", str(steps), *more)
        task = flags.task(World(device=device))
        start = copy.deepcopy(task.roles["model"].module.state_dict())
        train_task(task, flags, World(device=device))
        assert is_compiled(task.roles["model"].module) == (device == gpu and not more)
        return [weight - start[name] for name, weight in newest_checkpoint(tmp_path / name)[1]["model"].items()]

    assert_near(train("compiled", gpu, 40), train("eager", gpu, 40, "--compile", "False"), 0.2)
    assert all(change.isfinite().all() for change in train("compiled", CPU, 41))


@CONDITIONINGS
@torch.no_grad()
def test_tuned_f5_samples_as_the_cpu_does(gpu, assert_near, options):
    def sample(model, device, dtype, length):
        mel, num_frames, text = moved(device, *speech(length, 9))
        with autocast(device, dtype):
            *_, end = model.trajectory(mel.flip(2), mel, num_frames // 3, num_frames, text, SamplingConfig(4))
        return end[length_mask(num_frames, length)]

    plain, tuned = tiny_f5(**options), tiny_f5(**options).to(gpu)
    tuned.compile_for_sampling(gpu, torch.float16, min_calls=6)
    for length in (23, 30, 70, 17):
        assert_near([sample(tuned, gpu, torch.float16, length)], [sample(plain, CPU, torch.float32, length)], 0.005)
    assert is_compiled(tuned)


def test_tuned_bigvgan_equals_its_package(gpu, assert_near, tmp_path):
    theirs, ours = save_bigvgan(tmp_path), load_vocoder(str(tmp_path), MELS["bigvgan"]).to(gpu)
    ours.compile_for_inference(min_calls=0)
    for length in (5, 100, 101, 5, 99):
        mel = torch.randn(1, 100, length)
        assert_near([ours(mel.to(gpu))], [theirs(mel)], 0.01)
    assert is_compiled(ours)


def test_tuned_tacotron_speaks_as_the_cpu_does(gpu, assert_near):
    def speak(model, device):
        text = TacotronText(*(torch.tensor(each, device=device) for each in ([[3, 4, 5], [6, 7, 0]], [3, 2], [0, 1])))
        return [each.mel for each in model.generate(text, [90, 70], [torch.Generator().manual_seed(n) for n in (0, 1)])]

    tuned = tiny_tacotron(stop=-20, stay=9).to(gpu)
    tuned.compile_for_inference(min_calls=20)
    assert_near(speak(tuned, gpu), speak(tiny_tacotron(stop=-20, stay=9), CPU), 0.005)
    assert is_compiled(tuned)


@pytest.mark.parametrize("family", ["qwen2", "gpt2", "gemma2"])
def test_the_lms_compiled_step_gives_the_cpus_tokens(gpu, family):
    plain, tuned = Decoder(lm.network_of(family), lm.CHAT), Decoder(lm.network_of(family).to(gpu), lm.CHAT, 0)
    for numbers in ([0], [0, 1, 2, 3], [2, 0], [3]):
        assert lm.generate(tuned, numbers) == lm.generate(plain, numbers)
    assert is_compiled(tuned._step)
