import json
import math

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tts_core
from tests import peers, tiny_codec
from tests.tiny_codec import command, flags_of
from tests.tiny_gan import few_discriminators
from tts_core.checkpoint.bundle import read_bundle
from tts_core.checkpoint.export import bundle_of_checkpoint
from tts_core.checkpoint.store import BEST, load_checkpoint, newest_checkpoint
from tts_core.runtime.distributed import World
from tts_core.tasks.codec.losses import LossMel, log_error
from tts_core.tasks.codec.task import CodecTask

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")


@pytest.fixture(scope="module")
def exp_dir(manifests, tmp_path_factory):
    """A run with a warm-up, t_axis and every kind of saving. It crosses an epoch's end."""
    exp_dir = tmp_path_factory.mktemp("exp")
    args = "--max-steps 10 --unquantized-steps 3 --mel-only-steps 8 --distill-type t_axis --linear-mel-weight 1"
    args += " --save-every-n 1 --keep-last-k 3 --average-period 1 --ema-decay 0.9 --valid-interval 2 --log-interval 1"
    tiny_codec.run(manifests, exp_dir, f"{args} --sample-interval 8 --tensorboard True --oom-check True")
    return exp_dir


@pytest.fixture(scope="module")
def board(exp_dir):
    return EventAccumulator(str(exp_dir / "tensorboard")).Reload()


def test_tensorboard_shows_every_loss_and_the_samples(board):
    losses = "mel_error", "waveform", "commitment", "distillation", "adversarial", "feature", "discriminator"
    scalars = {*(f"train/{name}" for name in losses), "valid/mel_error", "valid/distillation"}
    assert all(math.isfinite(event.value) for tag in scalars for event in board.Scalars(tag))
    assert [event.step for event in board.Scalars("train/adversarial")] == [9, 10]
    assert 0 < board.Scalars("samples/codebook-3-usage")[-1].value <= 1
    assert [len(board.Audio(f"samples/{name}-3")) for name in ("resynthesis", "original")] == [2, 1]
    assert len(board.Images("samples/resynthesis-1-mel")) == 2


def test_the_best_model_has_the_lowest_mel_error_of_those_with_codebooks_and_discriminators(exp_dir, board):
    losses, errors = ([event.value for event in board.Scalars(f"valid/{name}")] for name in ("loss", "mel_error"))
    assert losses == errors[4:]
    assert load_checkpoint(exp_dir / BEST)["best_valid_loss"] == pytest.approx(errors[4])


def test_rotation_keeps_as_many_files_as_asked(exp_dir):
    assert len(list(exp_dir.glob("checkpoint-*[0-9].pt"))) == 3


def test_codebooks_are_never_averaged(exp_dir, tmp_path):
    path = exp_dir / "checkpoint-10.pt"
    last = load_checkpoint(path)
    last["model_ema"] = {name: weight + 1 for name, weight in last["model"].items()}
    command("average", "--exp-dir", exp_dir, "--iter", 10, "--avg", 2)
    average = (exp_dir / "checkpoint-10-avg-2.pt").rename(tmp_path / "average.pt")
    command("export", "--checkpoint", average, "--output-dir", tmp_path / "bundle")
    for bundle in (read_bundle(tmp_path / "bundle"), bundle_of_checkpoint(path, last, ema=True)):
        same = {name for name, weight in bundle.weights.items() if torch.equal(weight, last["model"][name])}
        assert same == {name for name in bundle.weights if name.startswith("quantizer.")}


def test_the_codes_of_a_run_are_scored(exp_dir, manifests, tmp_path):
    command("export", "--exp-dir", exp_dir, "--output-dir", tmp_path / "bundle")
    command("score-codes", "--model", tmp_path / "bundle", "--manifest-dir", manifests, "--output", tmp_path / "a.json")
    figures = json.loads((tmp_path / "a.json").read_text())
    codes = tts_core.load_codec(tmp_path / "bundle").encode(manifests.parent / "test-3333.wav")
    assert figures["codebook_usage"] == [len(set(layer)) / 4 for layer in codes.tolist()]
    assert figures["num_frames"] == 11
    expected = tiny_codec.probe_by_code(tmp_path / "bundle", manifests)
    assert {name: figures[name] for name in expected} == pytest.approx(expected, abs=1e-3)


def test_a_model_without_codebooks_is_refused(manifests, tmp_path):
    tiny_codec.run(manifests, tmp_path, "--max-steps 1 --mel-only-steps 1")
    command("export", "--exp-dir", tmp_path)
    with pytest.raises(tts_core.UserError, match="no codebooks yet"):
        tts_core.load_codec(tmp_path / "export")


def test_the_loss_has_the_published_weights(manifests, tmp_path):
    flags = flags_of(manifests, tmp_path, "--mel-weights 45 2 3 5")
    task = CodecTask(flags, World())
    batch, nets = (
        task.collate(list(flags.data.cuts("train"))[:2]),
        {name: role.module for name, role in task.roles.items()},
    )
    task.model(batch.audio, batch.num_samples)
    heard = []
    task.model.register_forward_hook(lambda module, inputs, output: heard.append(output))
    _, generator = task.losses(nets, batch, 0)
    weights = {"adversarial": 1, "feature": 2, "mel_error": 45, "waveform": 500, "commitment": 10, "distillation": 120}
    parts = [weight * generator.metrics[name].total for name, weight in weights.items()]
    assert all(part > 0 for part in parts)
    finer = [LossMel(16000, scale) for scale in (1, 2, 3)]
    parts += [
        weight * log_error(mel(heard[-1].audio), mel(batch.audio)) for weight, mel in zip((2, 3, 5), finer, strict=True)
    ]
    torch.testing.assert_close(generator.value, sum(parts))
    assert tiny_codec.DEFAULTS.loss.mel_weights == (45, 1, 1, 1)
    distillation = generator.metrics["distillation"].total
    assert torch.autograd.grad(distillation, task.model.hidden_matrices()[0])[0].any()


def test_validation_does_not_depend_on_the_batch(manifests, tmp_path):
    flags = flags_of(manifests, tmp_path)
    task, cuts = CodecTask(flags, World()), list(flags.data.cuts("valid"))
    task.model.eval()
    together, alone = task.evaluate(task.collate(cuts)), [task.evaluate(task.collate([cut])) for cut in cuts]
    for name in ("mel_error", "distillation"):
        torch.testing.assert_close(together[name].total, sum(each[name].total for each in alone))


@pytest.mark.parametrize("args", ["--dtype bfloat16", "--optimizer muon --activation Snake --accumulate-grad-steps 2"])
@few_discriminators()
def test_other_options_train_both_networks(manifests, tmp_path, args):
    before = CodecTask(flags_of(manifests, tmp_path, args), World())
    after = tiny_codec.run(manifests, tmp_path, f"{args} --mel-only-steps 2")
    for role in ("model", "discriminator"):
        pairs = zip(before.roles[role].module.parameters(), after.roles[role].module.parameters(), strict=True)
        assert all(new.isfinite().all() and (new.numel() == 1 or not torch.equal(old, new)) for old, new in pairs)


def test_fine_tuning_starts_from_upstreams_trainer_file_with_its_discriminators(manifests, tmp_path):
    upstream = tiny_codec.write_upstream(tmp_path, peers.speechtokenizer("model").SpeechTokenizer, n_q=2)
    # Narrow ones: the published width is compared with upstream's in the discriminators' own tests.
    theirs = CodecTask(flags_of(manifests, tmp_path, "--seed 1 --discriminator-channels 2"), World())
    families = theirs.roles["discriminator"].module
    path = tmp_path / "SpeechTokenizerTrainer_00002500"
    discriminators = {name: family.state_dict() for name, family in families.items()}
    torch.save({"generator": upstream.state_dict(), "discriminators": discriminators, "optim_g": {}}, path)

    task = CodecTask(flags_of(manifests, tmp_path, f"--pretrained-model-path {path}"), World())
    torch.testing.assert_close(task.roles["discriminator"].module.state_dict(), families.state_dict())
    audio = torch.randn(1, 3200)
    output, (wanted, _, semantic) = task.model.eval()(audio, torch.tensor([3200])), upstream(audio[None])
    torch.testing.assert_close((output.audio, output.semantic), (wanted[0], semantic), rtol=0, atol=1e-4)

    args = f"--pretrained-model-path {tmp_path}/SpeechTokenizer.pt --max-steps 1"
    tuned = tiny_codec.run(manifests, tmp_path / "exp", args).model.quantizer.codebooks
    assert 0 < (tuned - task.model.quantizer.codebooks).abs().max() < 0.1 * tuned.abs().max()


@few_discriminators()
def test_fine_tuning_starts_from_our_checkpoint(exp_dir, manifests, tmp_path):
    path, checkpoint = newest_checkpoint(exp_dir)
    task = CodecTask(flags_of(manifests, tmp_path, f"--pretrained-model-path {path} --n-q 5"), World())
    for name, role in task.roles.items():
        torch.testing.assert_close(role.module.state_dict(), checkpoint[name])


def test_a_run_stopped_while_gathering_for_kmeans_resumes_exactly(manifests, tmp_path):
    args = "--mel-only-steps 9 --decay-steps 4 --oom-check True --max-steps"
    assert not tiny_codec.run(manifests, tmp_path / "broken", f"{args} 1").model.quantizer.started
    whole, resumed = (tiny_codec.run(manifests, tmp_path / name, f"{args} 4").model for name in ("whole", "broken"))
    assert whole.quantizer.started
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
