"""Training with compiled blocks, and the way back to eager ones."""

import json
import logging
from pathlib import Path

import pytest
import torch
from torch._dynamo.backends.common import aot_autograd

from tests import ranks
from tests.models.tiny import tiny_f5
from tests.test_compiling import speech
from tests.train import toy
from tts_core.checkpoint.store import newest_checkpoint
from tts_core.models.f5.flow import F5
from tts_core.runtime.compiling import CompiledBlocks, is_compiled, wants_compiling
from tts_core.runtime.distributed import World
from tts_core.train import loop
from tts_core.train.compile_check import check_compiled


@pytest.fixture(autouse=True)
def every_run_is_long(monkeypatch):
    monkeypatch.setattr(loop, "MIN_UPDATES_TO_COMPILE", 10)
    monkeypatch.setattr(logging.getLogger("torch.__trace"), "propagate", True)  # or torch writes out every graph
    yield
    torch.compiler.reset()


def weights(exp_dir):
    return newest_checkpoint(exp_dir)[1]["model"]


def compiler(forward=None, backward=None):
    """Traces as Inductor does, builds no kernels, and passes each result of a pass through the given function."""

    def stage(spoil):
        def build(graph, _inputs):
            def run(args):
                return [spoil(each) if spoil and torch.is_tensor(each) else each for each in graph(*args)]

            run._boxed_call = True
            return run

        return build

    return torch.compiler.set_stance(
        force_backend=aot_autograd(fw_compiler=stage(forward), bw_compiler=stage(backward))
    )


def crash(_):
    raise ValueError("a planted fault")


def test_only_a_gpu_compiles_unasked():
    gpu, cpu = torch.device("cuda"), torch.device("cpu")
    assert [wants_compiling(flag, gpu) for flag in (None, True, False)] == [True, True, False]
    assert [wants_compiling(flag, cpu) for flag in (None, True, False)] == [False, True, False]


@pytest.mark.parametrize("args", ["", "--compile True --max-steps 9", "--compile True --max-minutes 0.001"])
def test_a_short_run_or_a_cpu_stays_eager(tmp_path, args):
    assert not is_compiled(toy.run(tmp_path, args).model)


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ({}, None),
        ({"forward": lambda x: 5 * x}, "loss is"),
        ({"backward": lambda x: x * torch.nan}, "gradient is inf% off"),
        ({"backward": crash}, "a planted fault"),
    ],
)
def test_whatever_the_compiler_does_the_checkpoint_is_the_eager_one(tmp_path, caplog, faults, message):
    toy.run(tmp_path / "eager", "--gan True")
    with compiler(**faults):
        task = toy.run(tmp_path / "compiled", "--gan True --compile True")
    torch.testing.assert_close(weights(tmp_path / "compiled"), weights(tmp_path / "eager"))
    assert is_compiled(task.model) == (message is None)
    assert caplog.text.count("running eager") == (message is not None) and (message or "") in caplog.text


def test_a_new_f5_is_really_checked_despite_its_zero_gates_and_dropout():
    model = F5(tiny_f5(depth=1, text_depth=0, dropout=0.1).arch).train()
    before = {name: weight.clone() for name, weight in model.state_dict().items()}
    compiled, fault, problems = CompiledBlocks(model.transformer.transformer_blocks), None, []
    for weight in model.transformer.transformer_blocks[0].attn.parameters():
        weight.register_hook(lambda grad: -grad if fault == "attention" and not compiled.is_paused else grad)

    def run():
        (loss := torch.div(*model(*speech(23, 9))[:2])).backward()
        return {"model": loss.detach()}

    with compiler(backward=lambda grad: -grad if fault == "backward" else grad):
        for fault in (None, "backward", "attention"):  # noqa: B007 (the hooks read it). One trace serves all three
            compiled.problem = None
            check_compiled(compiled, {"model": model}, run, World())
            problems.append(compiled.problem)
    assert problems[0] is None and all("off the eager one" in problem for problem in problems[1:])
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


def _train_three_ways(folder, world):
    """Eager; with real kernels; and with a compiler that is wrong on the second rank only."""
    loop.MIN_UPDATES_TO_COMPILE = 10

    def run(name, args):
        return is_compiled(toy.main(toy.flags_of(folder / name, f"--width 4096 --random False {args}"), world).model)

    compiled = [run("eager", ""), run("inductor", "--compile True")]
    with compiler(backward=torch.neg if world.rank else None):
        compiled.append(run("wrong", "--compile True"))
    Path(folder, f"compiled-{world.rank}.json").write_text(json.dumps(compiled))


def test_two_ranks_train_on_inductors_kernels_and_give_up_together(tmp_path):
    assert ranks.finish(ranks.start(_train_three_ways, tmp_path, output=tmp_path / "rank")) == [0, 0]
    for name in ("inductor", "wrong"):
        torch.testing.assert_close(weights(tmp_path / name), weights(tmp_path / "eager"), rtol=0, atol=1e-4)
    for rank in (0, 1):
        assert json.loads((tmp_path / f"compiled-{rank}.json").read_text()) == [False, True, False]
        assert (tmp_path / f"rank-{rank}.out").read_text().count("running eager") == 1
