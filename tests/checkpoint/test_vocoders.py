import json

import pytest
import torch

from tests.checkpoint.parts import GOLDEN, command, open_bundle, refusal
from tests.models.tiny import assert_within, randomized
from tts_core.audio.mel import MELS
from tts_core.checkpoint.vocoders import load_vocoder
from tts_core.errors import UserError

bigvgan = pytest.importorskip("bigvgan")
pytestmark = pytest.mark.filterwarnings("ignore:.*weight_norm")

CONFIG = {
    "sampling_rate": 24000,
    "n_fft": 1024,
    "win_size": 1024,
    "hop_size": 256,
    "num_mels": 100,
    "fmin": 0,
    "fmax": None,
    "upsample_rates": [16, 16],
    "upsample_kernel_sizes": [32, 32],
    "upsample_initial_channel": 8,
    "resblock": "1",
    "resblock_kernel_sizes": [3],
    "resblock_dilation_sizes": [[1, 3, 5]],
    "activation": "snakebeta",
    "snake_logscale": True,
    "use_tanh_at_final": False,
    "use_bias_at_final": False,
}


def save_bigvgan(folder, weight_norm=True, **config_changes):
    torch.manual_seed(0)
    generator = randomized(bigvgan.BigVGAN(bigvgan.env.AttrDict(CONFIG)))
    if not weight_norm:
        generator.remove_weight_norm()
    folder.mkdir(exist_ok=True)
    torch.save({"generator": generator.state_dict()}, folder / "bigvgan_generator.pt")
    (folder / "config.json").write_text(json.dumps(CONFIG | config_changes))
    return generator


@pytest.mark.parametrize("weight_norm", [True, False])
def test_equals_the_packages_output(tmp_path, capsys, weight_norm):
    mel = torch.randn(2, 100, 5)
    expected = save_bigvgan(tmp_path, weight_norm)(mel)
    assert expected.shape == (2, 1, 5 * 256) and 1e-3 < expected.std() < 0.5
    capsys.readouterr()
    assert_within(load_vocoder(str(tmp_path), MELS["bigvgan"])(mel), expected, 1e-6)
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("mel", "changes", "message"),
    [
        ("vocos", {}, "the vocos mel .* would give noise"),
        ("bigvgan", {"sampling_rate": 22050}, "22050 Hz"),
        ("bigvgan", {"fmax": 8000}, "up to 8000 Hz"),
        ("bigvgan", {"upsample_initial_channel": 16}, "does not fit"),
        ("bigvgan", {"activation": "relu"}, "not a BigVGAN config"),
    ],
)
def test_misfits_are_refused(tmp_path, mel, changes, message):
    save_bigvgan(tmp_path, **changes)
    with pytest.raises(UserError, match=message):
        load_vocoder(str(tmp_path), MELS[mel])


def test_a_folder_of_something_else(tmp_path):
    with pytest.raises(UserError, match="not a BigVGAN folder"):
        load_vocoder(str(tmp_path), MELS["bigvgan"])


def test_import_checks_its_vocoder_and_records_where_it_is(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save_bigvgan(tmp_path / "vocoder")
    flags = "--output-dir", "bundle", "--vocoder", "vocoder"
    assert "would give noise" in refusal(capsys, "import-model", GOLDEN / "mlx_f5/f5tts_100.safetensors", *flags)
    command("import-model", GOLDEN / "icefall_f5/epoch-3.pt", *flags)
    assert open_bundle("bundle")[0].vocoder == str(tmp_path / "vocoder")
