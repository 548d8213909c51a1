"""What the checkpoint tests share."""

import copy
from pathlib import Path

import pytest
import torch

from tests.models.tiny import architecture, tiny_f5, upstream_f5
from tts_core.audio.config import MELS
from tts_core.checkpoint.bundle import Bundle, read_bundle
from tts_core.cli.main import main
from tts_core.models.f5.flow import F5
from tts_core.specs.f5 import F5Spec
from tts_core.text.tokenizer import TextConfig, Tokenizer
from tts_core.text.vocabulary import Vocabulary

GOLDEN = Path(__file__).parents[1] / "golden"
TOKENS = tuple(" .abcdefghij")


def command(*args):
    main([str(arg) for arg in args])


def refusal(capsys, *args):
    """The message of a command that must fail."""
    capsys.readouterr()
    with pytest.raises(SystemExit, match="1"):
        command(*args)
    return capsys.readouterr().err.split("error: ", 1)[1]


def write_vocab(path, tokens=TOKENS):
    path.write_text("".join(f"{token}\n" for token in tokens), encoding="utf-8")
    return path


def tiny_bundle(spec_changes=None, **arch_changes):
    model = tiny_f5(**arch_changes)
    values = {"mel": MELS["vocos"], "tokenizer": Tokenizer(TextConfig(), Vocabulary(TOKENS)), **(spec_changes or {})}
    return Bundle(F5Spec(model.arch, **values).blueprint(), model.state_dict())


def open_bundle(folder):
    bundle = read_bundle(folder)
    spec = F5Spec.of(bundle)
    model = F5(spec.arch).eval()
    model.load_state_dict(bundle.weights)
    return spec, model


def assert_same(weights, expected):
    torch.testing.assert_close(dict(weights), dict(expected), atol=0, rtol=0)


class UpstreamRun:
    """Two updates of F5-TTS's own model, with an EMA that has stayed at the start."""

    def __init__(self, **arch_changes):
        self.arch = architecture(**arch_changes)
        self.live = upstream_f5(self.arch)
        self.ema = copy.deepcopy(self.live)
        self.optimizer = torch.optim.AdamW(self.live.parameters(), 1e-2)
        for _ in range(2):
            self.optimizer.zero_grad()
            mel, ids = torch.randn(2, 2, 20, self.arch.num_mels), torch.randint(12, (2, 5))
            self.live.transformer(*mel, ids, torch.rand(2)).square().mean().backward()
            self.optimizer.step()

    def ema_state(self):
        return {"initted": torch.tensor(True), "step": torch.tensor(2), **self.ema.state_dict(prefix="ema_model.")}

    def checkpoint(self):
        return {
            "model_state_dict": self.live.state_dict(),
            "optimizer_state_dict": self.optimizer.state_dict(),
            "ema_model_state_dict": self.ema_state(),
            "scheduler_state_dict": torch.optim.lr_scheduler.LinearLR(self.optimizer).state_dict(),
            "update": 1200,
        }
