import shutil

import numpy as np
import pytest
import torch

from tests.checkpoint.parts import GOLDEN, command, open_bundle
from tests.models.tiny import assert_within, velocity
from tts_core.pretrained.vocoders import BIGVGAN_V2, VOCOS_24KHZ


def expectations(folder):
    expected = {name: torch.from_numpy(array) for name, array in np.load(folder / "expected.npz").items()}
    return [expected[name] for name in ("noisy_mel", "prompt_mel", "token_ids", "time")], expected


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("icefall_f5/epoch-3.pt", ("v0", "bigvgan", BIGVGAN_V2)),
        ("mlx_f5/f5tts_100.safetensors", ("v1", "vocos", VOCOS_24KHZ)),
    ],
)
def test_imports_with_no_flags_and_gives_the_trainers_outputs(tmp_path, capsys, name, facts):
    command("import-model", GOLDEN / name, "--output-dir", tmp_path)
    assert str((GOLDEN / name).with_name("vocab.txt")) in capsys.readouterr().err
    spec, model = open_bundle(tmp_path)
    assert (spec.arch.variant, spec.mel.name, spec.vocoder) == facts
    assert spec.tokenizer.encode("a z!") == [6, 0, 31, 1]
    given, expected = expectations((GOLDEN / name).parent)
    assert_within(velocity(model, *given), expected["velocity"], 1e-5)
    assert_within(velocity(model, *given, conditional=False), expected["velocity_unconditional"], 1e-5)


def test_averages_icefalls_folder_as_icefall_does(tmp_path):
    exp_dir = shutil.copytree(GOLDEN / "icefall_f5", tmp_path / "exp")
    command("average", "--exp-dir", exp_dir, "--epoch", 3, "--avg", 2)
    command("import-model", exp_dir / "epoch-3-avg-2.pt", "--output-dir", tmp_path / "bundle")
    _, model = open_bundle(tmp_path / "bundle")
    given, expected = expectations(exp_dir)
    assert_within(model.transformer.proj_out.weight, expected["proj_out_weight_epoch_3_avg_2"].float(), 1e-6)
    assert_within(velocity(model, *given), expected["velocity_epoch_3_avg_2"], 1e-5)
