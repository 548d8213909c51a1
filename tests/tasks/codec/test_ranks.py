"""Real processes on gloo."""

import os

import pytest
import torch

from tests import ranks, tiny_codec
from tests.tiny_gan import few_discriminators
from tts_core.checkpoint.store import BEST, load_checkpoint, newest_checkpoint
from tts_core.models.speech_tokenizer.quantizer import ResidualQuantizer
from tts_core.runtime.distributed import World

# The run is killed in its sixth update, in its second epoch, after a save that follows an adversarial update.
ARGS = "--max-steps 7 --max-cuts 2 --mel-only-steps 3 --unquantized-steps 1 --save-every-n 1 --oom-check True"


def quantizer_after(shift, world):
    """Rank 1's data moves by `shift` once the codebooks have started, and two codes die."""
    torch.manual_seed(world.rank)
    quantizer, mask = ResidualQuantizer(2, 8, 3), torch.ones(1, 6 + world.rank, dtype=torch.bool)
    while not quantizer.started:
        quantizer(torch.randn(*mask.shape, 3) + 10 * world.rank, mask)
    start = quantizer.codebooks.clone()
    quantizer.counts[0, :2] = 0
    quantizer.codebooks[0, :2] = 1000
    quantizer(torch.randn(*mask.shape, 3) + (10 + shift) * world.rank, mask)
    return {"start": start, **quantizer.state_dict()}


def work(paths, world):
    manifests, folder, phase = paths
    if phase == "first":
        torch.save([quantizer_after(shift, world) for shift in (0, 1)], folder / f"quantizers-{world.rank}.pt")
    else:
        tiny_codec.main(tiny_codec.flags_of(manifests, folder / "broken", ARGS), world)
        return
    task = tiny_codec.main(tiny_codec.flags_of(manifests, folder / "whole", ARGS), world)
    torch.save(task.model.state_dict(), folder / f"model-{world.rank}.pt")
    os.environ["KILL_AT"] = "5" if world.rank else ""
    tiny_codec.main(tiny_codec.flags_of(manifests, folder / "broken", ARGS), world)


@pytest.fixture(scope="module")
def folder(manifests, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    assert all(ranks.finish(ranks.start(work, (manifests, folder, "first"))))
    assert (folder / "model-1.pt").exists()
    return folder


def test_codebooks_are_identical_and_respond_to_the_second_ranks_data(folder):
    first, second = (torch.load(folder / f"quantizers-{rank}.pt") for rank in (0, 1))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    plain, shifted = first
    assert torch.equal(plain["start"], shifted["start"])
    of_second_rank = plain["start"][0].mean(dim=1) > 5
    assert 0 < of_second_rank.sum() < 8
    assert (plain["codebooks"] - shifted["codebooks"])[0, 2:][of_second_rank[2:]].abs().max() > 1e-3
    assert (plain["codebooks"][0, :2].mean(dim=1) / 10).round().tolist() == [0, 1]  # a replacement from each rank


def test_training_leaves_the_same_model_on_both_ranks(folder):
    first, second = (torch.load(folder / f"model-{rank}.pt") for rank in (0, 1))
    assert first["quantizer.codebooks"].all()
    torch.testing.assert_close(first, second, rtol=0, atol=0)


@few_discriminators()
def test_validation_covers_every_ranks_share(folder, manifests):
    best = folder / "whole" / BEST
    flags = tiny_codec.flags_of(manifests, folder, f"--pretrained-model-path {best}")
    task = tiny_codec.CodecTask(flags, World())
    task.model.eval().requires_grad_(False)
    total, count = task.evaluate(task.collate(list(flags.data.cuts("valid"))))["mel_error"]
    assert load_checkpoint(best)["best_valid_loss"] == pytest.approx(float(total / count), rel=1e-5)


def test_a_killed_run_resumes_to_the_same_weights(folder, manifests):
    assert newest_checkpoint(folder / "broken")[1]["batch_idx_train"] == 5
    assert ranks.finish(ranks.start(work, (manifests, folder, "resume"))) == [0, 0]
    assert "Resuming" in (folder / "broken/log/train-rank-0.log").read_text()
    whole, resumed = (newest_checkpoint(folder / name)[1] for name in ("whole", "broken"))
    assert (resumed["batch_idx_train"], resumed["epochs_done"]) == (7, whole["epochs_done"])
    for key in ("model", "discriminator"):
        torch.testing.assert_close(resumed[key], whole[key], rtol=0, atol=0)
    for key in ("optimizer", "discriminator_optimizer"):
        torch.testing.assert_close(resumed[key]["state"], whole[key]["state"], rtol=0, atol=0)
        assert resumed[key]["param_groups"][0]["lr"] == pytest.approx(1e-3 * (1 - 0.809017) / 2)
