import signal
import sys

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.train import toy
from tts_core.base.errors import UserError
from tts_core.checkpoint import export
from tts_core.checkpoint.average import write_average
from tts_core.checkpoint.export import bundle_of_run
from tts_core.checkpoint.store import load_checkpoint, newest_checkpoint
from tts_core.data import loader
from tts_core.train.loop import INTERRUPTED


def last(exp_dir):
    return newest_checkpoint(exp_dir)[1]


def names(exp_dir):
    return sorted(path.name for path in exp_dir.glob("*.pt"))


def assert_identical(ours, theirs, *keys):
    for key in keys:
        ours_part, theirs_part = (each[key].get("state", each[key]) for each in (ours, theirs))
        torch.testing.assert_close(ours_part, theirs_part, rtol=0, atol=0)


@pytest.mark.parametrize(
    "args",
    [
        "--num-workers 2",
        "--num-workers 2 --accumulate-grad-steps 4 --gan True",
        "--optimizer muon",
        "--optimizer adamw8bit --width 2048",
        "--dtype float16 --gan True",
        "--dtype bfloat16 --decay cosine",
    ],
)
def test_a_resumed_run_equals_an_unbroken_one_bit_for_bit(tmp_path, monkeypatch, args):
    if "--gan" in args:
        monkeypatch.setattr(loader, "_MAX_BLOCK_CUTS", 9)
    args += " --max-steps 20 --ema-decay 0.99"
    toy.run(tmp_path / "unbroken", args)
    for step in (2, 5, 12):  # in mid-epoch, and at an epoch's end
        with pytest.raises(SystemExit) as stop:
            toy.run(tmp_path / "broken", f"{args} --signal-at {step}")
        assert stop.value.code == INTERRUPTED
        assert last(tmp_path / "broken")["batch_idx_train"] == step + 1
    toy.run(tmp_path / "broken", args)
    assert_identical(
        last(tmp_path / "broken"), last(tmp_path / "unbroken"), "model", "model_avg", "model_ema", "optimizer"
    )
    assert signal.getsignal(signal.SIGUSR1) == signal.SIG_DFL


@pytest.mark.parametrize("optimizer", ["adamw", "adamw8bit", "muon"])
def test_each_optimizer_learns(tmp_path, optimizer):
    before = toy.Toy(toy.Flags(), None).model.eval()
    after = toy.run(tmp_path, f"--optimizer {optimizer} --max-steps 100 --base-lr 0.03 --random False").model
    x, y = toy.Collate()(toy.cuts(24))
    assert (after(x) - y).square().mean() < 0.2 * (before(x) - y).square().mean()


def test_a_window_average_is_the_plain_mean_of_the_sampled_weights(tmp_path):
    task = toy.run(tmp_path, "--max-steps 41 --average-period 3 --save-every-n 10 --oom-check False")
    after = dict(task.weights)  # at step n, the weights after n updates
    ends = {epoch: load_checkpoint(tmp_path / f"epoch-{epoch}.pt")["batch_idx_train"] for epoch in (1, 3, 4)}
    for series, number, avg, (start, end) in [
        ("checkpoint", 40, 2, (20, 40)),
        ("checkpoint", 35, 1, (20, 30)),
        ("epoch", 4, 3, (ends[1], ends[4])),
        ("epoch", 3, 3, (0, ends[3])),
    ]:
        mean = torch.stack([after[update] for update in range(start + 1, end + 1) if update % 3 == 0]).mean(dim=0)
        averaged = load_checkpoint(write_average(tmp_path, series, number, avg))["model"]["0.weight"]
        torch.testing.assert_close(averaged, mean, rtol=0, atol=2e-7)


def test_the_ema_follows_f5_tts(tmp_path):
    after = dict(toy.run(tmp_path, "--max-steps 131 --ema-decay 0.88 --oom-check False --keep-last-epochs 1").weights)
    expected = after[100]
    for update, decay in ((110, 1 - 10 ** (-2 / 3)), (120, 1 - 20 ** (-2 / 3)), (130, 0.88)):
        expected = decay * expected + (1 - decay) * after[update]
    torch.testing.assert_close(bundle_of_run(tmp_path, "ema", 1).weights["0.weight"], expected)


def test_a_short_run_exports_its_last_weights_and_a_long_one_an_average(tmp_path, caplog, monkeypatch):
    args = "--save-every-n 10 --num-cuts 600"
    model = toy.run(tmp_path, f"{args} --max-steps 130").model
    torch.testing.assert_close(bundle_of_run(tmp_path, "average", 5).weights, model.state_dict())
    assert "too short for an averaging window" in caplog.text
    for earliest, width in ((120, 1), (10, 2)):  # then, only the last fifth of the run limits the window
        monkeypatch.setattr(export, "EARLIEST_UPDATE", earliest)
        assert bundle_of_run(tmp_path, "average", 5).source.endswith(f"checkpoint-130-avg-{width}.pt")


def test_a_run_that_ends_with_an_epoch_is_averaged_over_its_numbered_checkpoints(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "EARLIEST_UPDATE", 100)
    toy.run(tmp_path, "--max-steps 120 --save-every-n 10 --num-cuts 40 --num-buckets 1 --save-every-n-epochs 10")
    assert [name for name in names(tmp_path) if "epoch" in name] == ["epoch-10.pt", "epoch-12.pt"]
    assert bundle_of_run(tmp_path, "average", 1).source.endswith("checkpoint-120-avg-1.pt")
    assert bundle_of_run(tmp_path, "average", 2).source.endswith("epoch-12-avg-2.pt")
    with pytest.raises(UserError, match=r"epoch-11\.pt does not exist.*10, 12\. --save-every-n-epochs"):
        write_average(tmp_path, "epoch", 12, 1)


@pytest.mark.parametrize(
    ("word", "value"), [("true", True), ("1", True), ("Yes", True), ("FALSE", False), ("0", False)]
)
def test_booleans_are_spelled_as_in_icefall(word, value):
    assert toy.flags_of("exp", f"--oom_check {word}").train.oom_check is value
    with pytest.raises(SystemExit):
        toy.flags_of("exp", f"--oom-check {word}x")


def test_accumulation_equals_one_large_batch(tmp_path):
    common = "--random False --num-buckets 1 --num-cuts 8 --max-steps 5"
    small = toy.run(tmp_path / "small", f"{common} --max-cuts 4 --accumulate-grad-steps 2")
    large = toy.run(tmp_path / "large", f"{common} --max-cuts 8")
    torch.testing.assert_close(small.model.state_dict(), large.model.state_dict(), rtol=0, atol=1e-6)


def test_old_checkpoints_are_pruned_and_the_best_is_kept(tmp_path):
    args = "--max-steps 23 --save-every-n 4 --keep-last-k 2 --keep-last-epochs 1 --valid-interval 5 --num-buckets 1"
    toy.run(tmp_path, f"{args} --base-lr 0.01 --tensorboard True --log-interval 5")
    assert names(tmp_path) == ["best-valid-loss.pt", "checkpoint-20.pt", "checkpoint-23.pt", "epoch-3.pt"]
    board = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [event.step for event in board.Scalars("train/loss")] == [5, 10, 15, 20, 23]
    best = min(board.Scalars("valid/loss"), key=lambda event: event.value)
    assert load_checkpoint(tmp_path / "best-valid-loss.pt")["batch_idx_train"] == best.step


def test_a_run_keeps_as_many_checkpoints_as_it_was_last_told(tmp_path):
    def epochs(name, count, flags=""):
        toy.run(tmp_path / name, f"--max-steps None --num-cuts 4 --num-buckets 1 --num-epochs {count} {flags}")
        return len(list((tmp_path / name).glob("epoch-*.pt")))

    assert epochs("usual", 22) == 20
    assert [epochs("all", 21, "--keep-last-epochs 0"), epochs("all", 22)] == [21, 22]
    assert [epochs("all", 23, "--keep_last_epochs=20"), epochs("all", 24, "--keep-last-epochs 2")] == [20, 2]
    assert epochs("all", 25) == 2


def test_no_model_is_the_best_while_its_task_says_so_or_gives_no_loss(tmp_path, monkeypatch):
    monkeypatch.setattr(toy.Toy, "can_be_best", property(lambda task: len(task.seen) < 5))
    toy.run(tmp_path / "early", "--max-steps 12 --valid-interval 3 --num-buckets 1")
    assert load_checkpoint(tmp_path / "early/best-valid-loss.pt")["batch_idx_train"] == 3
    monkeypatch.setattr(toy.Toy, "evaluate", lambda task, batch: {"accuracy": toy.Metric(1.0, 1)})
    toy.run(tmp_path / "no loss", "--max-steps 2 --num-buckets 1")
    assert names(tmp_path / "no loss") == ["checkpoint-2.pt"]


def test_runs_end_by_epochs_or_minutes(tmp_path):
    toy.run(tmp_path / "epochs", "--max-steps None --num-epochs 2 --num-buckets 1")
    assert names(tmp_path / "epochs") == ["best-valid-loss.pt", "checkpoint-12.pt", "epoch-1.pt", "epoch-2.pt"]
    assert last(tmp_path / "epochs")["optimizer"]["param_groups"][0]["lr"] == pytest.approx(0.001)
    for _ in range(2):  # the minutes are the run's, not the job's
        toy.run(tmp_path / "minutes", "--max-steps None --max-minutes 0")
        assert last(tmp_path / "minutes")["batch_idx_train"] == 1


def test_a_finished_run_goes_on_at_a_sensible_rate(tmp_path, caplog):
    toy.run(tmp_path, "--max-steps 100 --keep-last-epochs 1")
    assert not toy.run(tmp_path, "--max-steps 100").seen
    assert "Nothing to train" in caplog.text
    with pytest.raises(SystemExit):
        toy.run(tmp_path, "--max-steps 200 --signal-at 101")
    assert last(tmp_path)["optimizer"]["param_groups"][0]["lr"] == pytest.approx(0.005)


def test_a_run_shorter_than_its_warm_up_warns_and_leaves_a_checkpoint(tmp_path, caplog):
    toy.run(tmp_path, "--max-steps 3 --warmup-steps 100")
    assert "within its --warmup-steps 100" in caplog.text
    assert "checkpoint-3.pt" in names(tmp_path)


@pytest.mark.parametrize("optimizer", ["adamw", "adamw8bit", "muon"])
def test_repeated_nan_stops_the_run_and_spares_the_weights(tmp_path, optimizer, caplog):
    args = f"--optimizer {optimizer} --log-interval 1"
    good = toy.run(tmp_path, args).model.state_dict()
    with pytest.raises(UserError, match="25 updates in a row"):
        toy.run(tmp_path, f"{args} --max-steps 100 --nan-cut all")
    assert "skipped update 13" in caplog.text
    torch.testing.assert_close(last(tmp_path)["model"], good, rtol=0, atol=0)
    assert_identical(last(tmp_path), load_checkpoint(tmp_path / "checkpoint-12.pt"), "optimizer")


def test_another_architecture_or_optimizer_is_refused(tmp_path):
    toy.run(tmp_path)
    before = names(tmp_path)
    with pytest.raises(UserError, match="architecture width is 16, was 8"):
        toy.run(tmp_path, "--width 16 --max-steps 20")
    with pytest.raises(UserError, match="optimizer is muon, was adamw"):
        toy.run(tmp_path, "--optimizer muon --max-steps 20")
    assert names(tmp_path) == before


def test_other_batch_settings_restart_the_epoch(tmp_path, caplog):
    toy.run(tmp_path, "--max-steps 2")
    toy.run(tmp_path, "--max-steps 3 --max-cuts 3")
    assert "Flags that differ: --max-steps 3 (was 2), --max-cuts 3 (was 4)\n" in caplog.text
    assert "the batch settings changed: epoch 1 starts over" in caplog.text
    assert last(tmp_path)["batches_done"] == 1


def test_a_damaged_checkpoint_is_passed_over_or_named_and_never_overwritten(tmp_path, caplog):
    args = "--max-steps 4 --save-every-n 2"
    weights = toy.run(tmp_path, args).model.state_dict()
    newest = tmp_path / "checkpoint-4.pt"
    newest.write_bytes(damaged := newest.read_bytes()[:1000])
    torch.testing.assert_close(toy.run(tmp_path, args).model.state_dict(), weights, rtol=0, atol=0)
    assert "checkpoint-4.pt is damaged" in caplog.text
    assert (tmp_path / "set-aside-1" / "checkpoint-4.pt").read_bytes() == damaged

    for path in tmp_path.glob("checkpoint-*.pt"):
        path.write_bytes(damaged)
    with pytest.raises(UserError, match=r"checkpoint-4\.pt is damaged.*no earlier one"):
        toy.run(tmp_path, args)
    assert newest.read_bytes() == damaged


@pytest.mark.parametrize(("flag", "redone"), [("--start-epoch 2", 8), ("--start-batch 10", 4)])
def test_going_back_sets_the_later_checkpoints_aside(tmp_path, flag, redone):
    args = "--max-steps 14 --save-every-n 5 --num-buckets 1 --oom-check False"
    weights = toy.run(tmp_path, args).model.state_dict()
    again = toy.run(tmp_path, f"{args} {flag}")
    assert len(again.seen) == redone
    torch.testing.assert_close(again.model.state_dict(), weights, rtol=0, atol=0)
    assert "checkpoint-14.pt" in names(tmp_path / "set-aside-1")


def test_the_same_command_goes_back_only_once(tmp_path):
    args = "--max-steps 14 --num-buckets 1 --oom-check False"
    toy.run(tmp_path, args)
    with pytest.raises(SystemExit):
        toy.run(tmp_path, f"{args} --start-epoch 2 --signal-at 9")
    assert len(toy.run(tmp_path, f"{args} --start-epoch 2").seen) == 4


def test_running_out_of_memory_shows_before_the_first_update(tmp_path, monkeypatch):
    class OneLongCut(toy.TrainLoader):
        def __init__(self, cuts, *rest):
            cuts[17].duration = 20
            super().__init__(cuts, *rest)

    def greedy(self, nets, batch, step):
        yield torch.empty(2**60, dtype=torch.uint8)

    monkeypatch.setattr(toy.Toy, "losses", greedy)
    with pytest.raises(UserError, match="out of memory on a batch of cut-17: lower --max-duration"):
        toy.run(tmp_path, loader=OneLongCut)


def test_a_validation_that_fails_costs_no_updates(tmp_path, monkeypatch):
    monkeypatch.setattr(toy.Toy, "evaluate", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(UserError, match="out of memory on a batch of validation cuts"):
        toy.run(tmp_path, "--valid-interval 3 --save-every-n 3")
    assert names(tmp_path) == ["checkpoint-3.pt"]


def test_a_run_killed_in_its_last_validation_makes_up_for_it(tmp_path, monkeypatch):
    args = "--valid-interval 5 --random False"
    toy.run(tmp_path, f"{args} --max-steps 5")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(toy.Toy, "evaluate", lambda *_: sys.exit(1))
        toy.run(tmp_path, f"{args} --max-steps 9")
    toy.run(tmp_path, f"{args} --max-steps 9")
    assert load_checkpoint(tmp_path / "best-valid-loss.pt")["batch_idx_train"] == 9


@pytest.mark.slow
def test_wandb_continues_its_run(tmp_path, monkeypatch):
    for name, value in {"MODE": "offline", "ERROR_REPORTING": "false", "SILENT": "true"}.items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    for steps in (2, 4):
        toy.run(tmp_path, f"--wandb-project test --max-steps {steps}")
    assert {path.name for path in tmp_path.glob("wandb/offline-run-*/*.wandb")} == {
        f"run-{(tmp_path / 'wandb-run-id.txt').read_text()}.wandb"
    }
