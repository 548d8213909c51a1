import json
import signal

import pytest
import soundfile
import torch
from lhotse import Recording

import tts_core
from tests import ranks, tones
from tests.checkpoint.parts import assert_same, command, refusal, tiny_bundle
from tests.checkpoint.published_vocoders import save_bigvgan, save_vocos
from tests.models.tiny import assert_within
from tests.tasks import tiny_vocoder
from tests.tasks.tiny_vocoder import train_vocoder, vocoder_flags
from tests.tiny_gan import few_discriminators
from tts_core.audio.config import MELS
from tts_core.audio.io import read_audio
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import write_bundle
from tts_core.checkpoint.store import BEST, load_checkpoint
from tts_core.data.manifests import manifest_path, write_cuts
from tts_core.pretrained.vocoders import load_vocoder, read_vocoder
from tts_core.runtime.distributed import World
from tts_core.tasks.vocoder.task import VocoderTask

OPTIMIZERS = ("optimizer", "discriminator_optimizer")
ROWS = ("", "original", "griffin-lim")
LENGTHS = {"train": (7001, 5555, 4444, 700, 1), "valid": (4001, 900), "test": (9001, 100)}


@pytest.fixture(scope="module")
def cuts(tmp_path_factory):
    """At 16 kHz, all off the frame grid, and some shorter than a crop or even a hop."""
    folder = tmp_path_factory.mktemp("cuts")
    for split, lengths in LENGTHS.items():
        for length in lengths:
            soundfile.write(
                folder / f"{split}{length}.wav", tones.speak("abc def gh", 16000)[-length - 999 : -999], 16000
            )
        recordings = [Recording.from_file(folder / f"{split}{length}.wav") for length in lengths]
        write_cuts(manifest_path(folder, split), [recording.to_cut() for recording in recordings])
    return folder


@pytest.fixture(scope="module")
def run(cuts, tmp_path_factory):
    exp_dir = tmp_path_factory.mktemp("exp")
    train_vocoder(vocoder_flags(cuts, exp_dir, "--sample-interval", 2, "--oom-check", True, "--dtype", "bfloat16"))
    command("export", "--exp-dir", exp_dir)
    return exp_dir


def test_the_discriminators_sit_out_the_mel_only_start(run):
    checkpoint = load_checkpoint(run / "checkpoint-2.pt")
    steps = {key: {int(each["step"]) for each in checkpoint[key]["state"].values()} for key in OPTIMIZERS}
    assert steps == {"optimizer": {2}, "discriminator_optimizer": {1}}
    assert len(list(run.glob("samples/*.wav"))) == len(list(run.glob("samples/*.png"))) == 4


def test_it_learns(cuts, tmp_path):
    losses = []
    for steps in (1, 25):
        flags = ("--max-steps", steps, "--mel-only-steps", 99, "--stft-weight", 90, "--max-cuts", 8, "--base-lr", 3e-3)
        train_vocoder(vocoder_flags(cuts, tmp_path, *flags, "--decay", "none", "--keep-last-epochs", 1))
        losses.append(load_checkpoint(tmp_path / BEST)["best_valid_loss"])
    assert losses[1] < 0.7 * losses[0]


@pytest.mark.parametrize(("generator", "mel"), [("bigvgan-tiny", "vocos"), ("vocos-tiny", "bigvgan")])
def test_either_generator_trains_on_either_mel(cuts, tmp_path, generator, mel):
    if generator == "bigvgan-tiny":
        pytest.importorskip("bigvgan")
    flags = (cuts, tmp_path, "--generator", generator, "--mel", mel, "--ema-decay", 0.9)
    train_vocoder(vocoder_flags(*flags, "--max-steps", 1))
    trained = train_vocoder(vocoder_flags(*flags)).roles["model"].module
    command("export", "--exp-dir", tmp_path)
    frames = torch.randn(1, 100, 6)
    assert_within(load_vocoder(str(tmp_path / "export"), MELS[mel])(frames), trained(frames), 1e-5)
    with pytest.raises(UserError, match="would give noise"):
        load_vocoder(str(tmp_path / "export"), MELS[generator.removesuffix("-tiny")])


@pytest.mark.parametrize("save", [save_vocos, lambda folder: save_bigvgan(folder, weight_norm=False)])
def test_fine_tuning_starts_from_a_published_vocoder(cuts, tmp_path, save):
    save(tmp_path / "published")
    flags = vocoder_flags(cuts, tmp_path / "exp", "--pretrained-model-path", tmp_path / "published", "--base-lr", 1e-4)
    before, after = (
        read_vocoder(tmp_path / "published").weights,
        train_vocoder(flags).roles["model"].module.state_dict(),
    )
    assert 1e-5 < max((after[name] - weight).abs().max() for name, weight in before.items()) < 1e-3


@few_discriminators()
def test_fine_tuning_a_checkpoint_takes_its_discriminators(cuts, run, tmp_path):
    path = run / "checkpoint-2.pt"
    task = VocoderTask(
        vocoder_flags(cuts, tmp_path, "--pretrained-model-path", path, "--discriminator-channels", 2), World()
    )
    for name, role in task.roles.items():
        assert_same(role.module.state_dict(), load_checkpoint(path)[name])
    for flags, message in (
        ((run / "export", "--mel", "bigvgan"), "another mel"),
        ((run / "export/model.safetensors",), "give the folder"),
    ):
        with pytest.raises(UserError, match=message):
            VocoderTask(vocoder_flags(cuts, tmp_path, "--pretrained-model-path", *flags), World())


def test_f5_speaks_through_the_export(run, tmp_path):
    write_bundle(tmp_path / "f5", tiny_bundle())
    soundfile.write(tmp_path / "prompt.wav", tones.speak("abc def abc def"), 24000)
    prompt = {"prompt_audio": tmp_path / "prompt.wav", "prompt_text": "abc def abc def", "num_steps": 1}
    ours, plain = (
        tts_core.load(tmp_path / "f5", vocoder=name).synthesize("bad", **prompt).audio
        for name in (run / "export", None)
    )
    assert ours.shape == plain.shape and ours.any() and not torch.equal(ours, plain)


@pytest.mark.parametrize("published", [False, True])
def test_resynthesis_keeps_every_length(cuts, run, tmp_path, published):
    model, out = tmp_path / "bigvgan" if published else run / "export", tmp_path / "out"
    if published:
        save_bigvgan(model)
    command("synthesize", "--model", model, "--input", manifest_path(cuts, "test"), "--output-dir", out)
    for length in LENGTHS["test"]:
        [output, *companions] = (read_audio(next((out / name).glob(f"test{length}*.wav")), 24000) for name in ROWS)
        assert {len(each) for each in companions} == {len(output)} and abs(len(output) - 1.5 * length) < 1
    alone = tts_core.load(model).resynthesize(next(out.glob("original/test100*.wav"))).audio
    assert_within(alone, output, 0.01)


def test_a_vocoder_speaks_no_text(run, tmp_path, capsys):
    flags = ("synthesize", "--model", run / "export")
    assert "speaks no text" in refusal(capsys, *flags, "--text", "hello", "--output", tmp_path / "out.wav")
    (tmp_path / "in.jsonl").write_text(json.dumps({"id": "a", "text": "", "reference_audio": "gone.wav"}))
    assert "gone.wav" in refusal(capsys, *flags, "--input", tmp_path / "in.jsonl", "--output-dir", tmp_path / "out")
    with pytest.raises(UserError, match="use resynthesize"):
        tts_core.load(run / "export").synthesize("hello")


def test_a_killed_two_rank_run_resumes_to_the_weights_of_an_unbroken_one(cuts, tmp_path):
    unbroken, killed, output = tmp_path / "unbroken", tmp_path / "killed", tmp_path / "rank-1.out"
    job = ranks.start(tiny_vocoder.runs, (cuts, unbroken, killed), output=tmp_path / "rank")
    try:
        ranks.wait_until(lambda: output.exists() and tiny_vocoder.STALLED in output.read_text())
    finally:
        for process in job:
            process.kill()
    assert -signal.SIGKILL in ranks.finish(job) and not (killed / "checkpoint-6.pt").exists()
    assert ranks.finish(ranks.start(tiny_vocoder.runs, (cuts, killed))) == [0, 0]
    assert "Resuming from" in (killed / "log/train-rank-1.log").read_text()

    midway, expected, resumed = (
        load_checkpoint(folder / f"checkpoint-{update}.pt")
        for folder, update in ((killed, 4), (unbroken, 7), (killed, 7))
    )
    for key in ("model", "model_avg", "discriminator"):
        assert_same(resumed[key], expected[key])
        assert any(not torch.equal(weight, midway[key][name]) for name, weight in resumed[key].items())
    for key in OPTIMIZERS:
        assert_same(resumed[key]["state"], expected[key]["state"])
