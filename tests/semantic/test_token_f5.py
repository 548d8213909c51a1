import shutil
from dataclasses import replace
from itertools import cycle

import pytest
import soundfile
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from lhotse.utils import fastcopy

import tts_core
from tests import tiny_tokens, tones
from tests.checkpoint.parts import refusal, tiny_bundle
from tests.models.tiny import assert_within
from tts_core.audio.config import MELS
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import read_bundle, write_bundle
from tts_core.checkpoint.export import bundle_of_checkpoint
from tts_core.checkpoint.store import newest_checkpoint
from tts_core.data.crops import Cropping, first_frame
from tts_core.data.manifests import manifest_path, read_cuts, write_cuts
from tts_core.infer.loop import synthesize_batch
from tts_core.infer.request import Request
from tts_core.models.f5.ode import SamplingConfig
from tts_core.models.f5.text import token_frames, with_fillers
from tts_core.pretrained.config import Hints
from tts_core.pretrained.f5.read import read_pretrained
from tts_core.pretrained.vocoders import BIGVGAN_V2
from tts_core.semantic.cuts import tokenizer_of
from tts_core.semantic.token_spec import COSYVOICE2
from tts_core.speaking.pipeline import Pipeline
from tts_core.specs.f5 import TokenF5Spec
from tts_core.synthesizers.config import SpeakConfig
from tts_core.synthesizers.f5.synthesizer import TokenF5Synthesizer
from tts_core.tasks.f5.batch import TokenCollator

CPU = torch.device("cpu")
QUICK = SpeakConfig(vocoder="griffin-lim", sampling=SamplingConfig(num_steps=2))
both = pytest.mark.parametrize("kind", ["padded", "aligned"])


@pytest.fixture(scope="module")
def runs(data, tmp_path_factory):
    """Barely trained and exported, by their conditioning."""
    folders = {kind: tmp_path_factory.mktemp(kind) for kind in ("padded", "aligned")}
    for kind, folder in folders.items():
        options = ("--conditioning", kind, "--crop-duration", 0.5, "--sample-interval", None)
        tiny_tokens.train_flow(data / "tokens", folder, *options)
        tones.command("export", "--exp-dir", folder)
    return folders


@pytest.fixture(scope="module")
def icefall(tmp_path_factory):
    """F5-TTS's own model, and the bundle that its checkpoint makes."""
    folder = tmp_path_factory.mktemp("icefall")
    model = tiny_tokens.save_icefall_flow(folder / "epoch-10-avg-5.pt")
    tones.command("import-model", folder / "epoch-10-avg-5.pt", "--output-dir", folder / "bundle")
    return model, folder / "bundle"


@pytest.fixture
def wav(tmp_path):
    def write(duration_s, level=0.1, silence_s=0):
        audio = torch.from_numpy(tones.speak("abc def ghi", level=level)).repeat(int(duration_s) + 2)
        audio = torch.cat([torch.zeros(24000 * silence_s), audio[: round(24000 * duration_s)]])
        soundfile.write(path := tmp_path / f"{duration_s} {level} {silence_s}.wav", audio, 24000, "FLOAT")
        return path

    return write


def load(folder, **changes):
    return TokenF5Synthesizer.load(read_bundle(folder), replace(QUICK, **changes), CPU)


@torch.no_grad()
def speak(flow, tokens, **request):
    request = Request("id", "", **request)
    return flow.speak_tokens(
        flow.config,
        [request],
        [flow.planner.prompt(request, flow.config)],
        [tokens],
        [torch.Generator().manual_seed(0)],
    )[0]


def codes(count, vocab_size=16):
    return torch.randint(vocab_size, (count,), generator=torch.Generator().manual_seed(count))


def icefalls_frames(tokens):
    return [frame for token, run in zip(tokens, cycle([4, 4, 4, 3])) for frame in (token, *[-1] * (run - 1))]


def test_25_hz_is_icefalls_pattern_at_any_length():
    for count in (1, 2, 3, 4, 5, 15_001):
        durations = token_frames(count, COSYVOICE2.frames_per_token(MELS["bigvgan"]))
        assert with_fillers(torch.arange(count), durations).tolist() == icefalls_frames(range(count))


@settings(derandomize=True, deadline=None)
@given(st.integers(1, 2000), st.floats(5, 200))
def test_at_any_rate_a_token_lies_within_a_frame_of_its_time(count, rate_hz):
    durations = token_frames(count, 93.75 / rate_hz)
    spread = with_fillers(torch.arange(count), durations)
    frames = (spread >= 0).nonzero()[:, 0]
    assert (frames - spread[frames].double() * 93.75 / rate_hz).abs().max() < 1
    assert len(spread) == pytest.approx(count * 93.75 / rate_hz, abs=1) and len(frames) == min(count, len(spread))


def test_batches_put_each_token_on_its_frames_also_in_crops(data):
    cut = next(iter(read_cuts(manifest_path(data / "tokens", "train"))))
    stored = list(map(int, cut.supervisions[0].custom["speech_tokens"].split()))
    padded = TokenCollator(tokenizer_of(cut)[0], MELS["vocos"])
    ids, frames = padded([cut]).ids[0].tolist(), icefalls_frames(stored)
    assert len(ids) == cut.num_frames and ids == [*frames, *[-1] * 9][: len(ids)]

    aligned, crops = replace(padded, aligned=True), Cropping(20, MELS["vocos"].frame_shift_s).crops([cut], 0, 0)
    batch = aligned([cut, *(crops := list(crops))])
    whole, *parts = (
        ids.repeat_interleave(durations) for ids, durations in zip(batch.ids, batch.durations, strict=True)
    )
    assert len(whole) == cut.num_frames and whole[:15].tolist() == [stored[frame // 4] for frame in range(15)]
    assert len(parts) > 2
    for crop, part in zip(crops, parts, strict=True):
        assert part.tolist() == whole[first_frame(crop) :][:20].tolist()
    cut.supervisions[0].custom["speech_tokens"] += " 1" * 20
    with pytest.raises(UserError, match="of other audio"):
        aligned(crops[:1])


def test_icefalls_checkpoint_speaks_a_long_target_from_its_first_frame(icefall, wav):
    """Its own sampler takes 3 s of prompt and 12 s of target for a longer prompt. F5-TTS's, the oracle, does not."""
    model, bundle = icefall
    flow, before, new = load(bundle), codes(75, 6561), codes(300, 6561)
    assert (flow.spec.arch.variant, flow.spec.mel.name, flow.spec.vocoder) == ("v0", "bigvgan", BIGVGAN_V2)
    request = {"prompt_audio": wav(3), "prompt_tokens": tuple(before.tolist())}
    mel, prompt = (
        speak(flow, new, **request).arrays["mel"],
        flow.planner.prompt(Request("id", "", **request), QUICK).mel,
    )
    assert (len(prompt), len(mel)) == (282, 1125)

    text = torch.tensor([icefalls_frames([*before.tolist(), *new.tolist()])])
    # It lengthens the speech to one frame beyond the text, so the last filler is left for it to add.
    options = {"steps": 2, "cfg_strength": 2, "sway_sampling_coef": -1, "seed": 0, "use_epss": False}
    wanted, _ = model.sample(prompt[None], text[:, :-1], text.shape[1], **options)
    assert_within(mel, wanted[0, 282:], 1e-4)


def test_icefalls_checkpoint_takes_only_its_own_tokenizer_and_every_tensor(icefall, data, tmp_path, wav, capsys):
    model, bundle = icefall
    command = ("import-model", bundle.parent / "epoch-10-avg-5.pt", "--output-dir", tmp_path / "out")
    assert "has the tokens of k-means" in refusal(capsys, *command, "--semantic-tokenizer", data / "kmeans")
    assert "records v0" in refusal(capsys, *command, "--variant", "v1")
    onnx = tiny_tokens.save_onnx(tiny_tokens.s3(), tmp_path / "s3.onnx")
    tones.command(*command, "--semantic-tokenizer", onnx, "--prompt-audio", wav(1), "--prompt-text", "abc")
    onnx.unlink()
    voice = tts_core.load(tmp_path / "out", vocoder="griffin-lim")
    assert voice.convert(wav(2), num_steps=1).duration_s == pytest.approx(2, abs=0.02)

    weights = {name: weight for name, weight in model.state_dict().items() if ".1.attn.to_k" not in name}
    torch.save({"model": weights, "use_cosyvoice_semantic_token": True}, tmp_path / "short.pt")
    with pytest.raises(UserError, match=r"to_k\.weight is missing"):
        read_pretrained(str(tmp_path / "short.pt"), Hints())


@both
def test_the_bundle_has_the_tokenizer_and_checkpoints_do_not(runs, data, kind):
    assert set(newest_checkpoint(runs[kind])[1]["blueprint"]["files"]) == {"prompt.wav"}
    spec = TokenF5Spec.of(read_bundle(runs[kind] / "export"))
    assert spec.tokenizer.digest() == read_bundle(data / "kmeans").digest()
    assert str(data) not in (runs[kind] / "export/config.json").read_text()
    assert spec.arch.variant == {"padded": "v0", "aligned": "v1"}[kind]
    assert list((runs[kind] / "samples").rglob("*generated*.wav"))


def test_export_needs_the_tokenizer_and_a_bundle_without_it_speaks_known_tokens(runs, data, tmp_path, wav, capsys):
    path, checkpoint = newest_checkpoint(runs["aligned"])
    checkpoint["blueprint"]["config"]["semantic_tokenizer"] = str(tmp_path / "gone")
    torch.save(checkpoint, tmp_path / "checkpoint-4.pt")
    assert "needs its semantic tokenizer" in refusal(capsys, "export", "--exp-dir", tmp_path)
    assert not (tmp_path / "export").exists()
    write_bundle(tmp_path / "export", bundle_of_checkpoint(path, checkpoint))
    cuts = ("--input", manifest_path(data / "tokens", "test"), "--output-dir", tmp_path / "out", "--num-steps", 1)
    tones.command("synthesize", "--model", tmp_path / "export", *cuts)
    assert len(list((tmp_path / "out").glob("*.wav"))) == 3
    with pytest.raises(UserError, match="gone is not a folder"):
        tts_core.load(tmp_path / "export").convert(wav(1))
    mend = ("--semantic-tokenizer", data / "kmeans", "--output-dir", tmp_path / "whole")
    tones.command("import-model", tmp_path / "export", *mend)
    assert read_bundle(tmp_path / "whole").digest() == read_bundle(runs["aligned"] / "export").digest()


@both
def test_conversion_is_the_same_alone_and_in_a_batch(runs, wav, kind):
    flow = load(runs[kind] / "export")
    requests = [Request("a", "", wav(1.03), source_audio=wav(0.5)), Request("b", "", source_audio=wav(4.1))]
    for request, together, duration_s in zip(
        requests, synthesize_batch(Pipeline(flow, flow.config), requests, 0), (0.5, 4.1), strict=True
    ):
        [alone] = synthesize_batch(Pipeline(flow, flow.config), [request], 0)
        assert_within(together.arrays["mel"], alone.arrays["mel"], 1e-4)
        assert together.duration_s == pytest.approx(duration_s, abs=0.05)


@both
def test_known_prompt_tokens_give_the_same_speech_and_loudness_is_restored(runs, wav, kind):
    flow = load(runs[kind] / "export")
    tokens = tuple(flow.planner.prompt(Request("id", "", wav(1)), QUICK).tokens.tolist())
    found = speak(flow, codes(20), prompt_audio=wav(1))
    soft = speak(flow, codes(20), prompt_audio=wav(1, level=0.1 / 8), prompt_tokens=tokens)
    assert_within(8 * soft.audio, found.audio, 1e-5)
    other = speak(flow, codes(20), prompt_audio=wav(1), prompt_tokens=tuple((token + 1) % 16 for token in tokens))
    assert not torch.equal(other.arrays["mel"], found.arrays["mel"])


def test_a_long_prompt_is_heard_from_its_end_and_a_long_source_in_passes(runs, wav):
    flow, tokens = load(runs["aligned"] / "export"), codes(1000)
    request = Request("id", "", wav(12, silence_s=8), prompt_tokens=tuple(codes(500).tolist()))
    planned = flow.planner.plan(request, prompt := flow.planner.prompt(request, flow.config), tokens, QUICK)
    assert len(prompt.tokens) == 500 and len(prompt.mel) == 1125 and prompt.mel.amax(dim=1).min() > -8
    assert all(
        plan.ids[:300].tolist() == prompt.tokens[200:].tolist() and len(plan.ids) <= 550 for plan in planned.plans
    )
    first, *later = (plan.ids[300:] for plan in planned.plans)
    assert torch.cat([first, *(ids[4:] for ids in later)]).tolist() == tokens.tolist()
    result = speak(load(runs["aligned"] / "export", default_prompt=False), tokens[:600])
    assert result.duration_s == pytest.approx(24, abs=0.04) and len(result.arrays["mel"]) == pytest.approx(2250, abs=2)


def test_speed_and_duration_stretch_the_speech(runs):
    folder = runs["aligned"] / "export"
    assert speak(load(folder, speed=2), codes(50)).duration_s == pytest.approx(1, abs=0.02)
    assert speak(load(folder), codes(50), duration_s=3.2).duration_s == pytest.approx(3.2, abs=0.02)
    assert speak(load(folder), codes(1)).duration_s == pytest.approx(0.04, abs=0.02)


def test_requests_that_cannot_be_spoken_say_why(runs, wav, tmp_path):
    flow = load(runs["aligned"] / "export")
    for tokens, request, cause in (
        (codes(0), {}, "no semantic tokens"),
        (torch.tensor([3, 16]), {}, "the token 16"),
        (codes(50), {"duration_s": 60}, "must be from 0.5 to 8.0 s"),
        (codes(50), {"prompt_audio": wav(1), "prompt_tokens": (1,) * 50}, "50 tokens, and its 1.00 s make 25"),
        (codes(50), {"prompt_audio": wav(1), "prompt_tokens": (10**30,) * 25}, "is not one of"),
        (codes(50), {"prompt_audio": wav(1, level=0)}, "is silent"),
        (codes(50), {"prompt_tokens": (1,) * 25}, "give --prompt-audio"),
    ):
        with pytest.raises(UserError, match=cause):
            speak(flow, tokens, **request)
    with pytest.raises(UserError, match="no text: give --source-audio"):
        tts_core.load(runs["aligned"] / "export").synthesize("abc")
    write_bundle(tmp_path / "text", tiny_bundle())
    with pytest.raises(UserError, match="cannot convert a recording"):
        tts_core.load(tmp_path / "text").convert(wav(1))


def test_icefalls_cuts_fine_tune_its_checkpoint_without_any_transcript(icefall, data, tmp_path):
    for split in ("train", "valid"):
        cuts = list(read_cuts(manifest_path(data / "cuts", split)))
        for cut in cuts:
            tokens = " ".join(map(str, codes(round(25 * cut.duration), 6561).tolist()))
            cut.supervisions = [fastcopy(cut.supervisions[0], text=None, custom={"speech_tokens": tokens})]
        write_cuts(manifest_path(tmp_path, split, "cosy"), cuts)
    start = ("--pretrained-model-path", icefall[1].parent / "epoch-10-avg-5.pt", "--base-lr", 1e-4)
    options = ("--prefix", "cosy", "--on-the-fly-feats", True, "--max-steps", 1, "--sample-interval", 1)
    tiny_tokens.train_flow(tmp_path, tmp_path / "exp", *start, *options)
    tones.command("export", "--exp-dir", tmp_path / "exp")
    bundle = read_bundle(tmp_path / "exp/export")
    assert TokenF5Spec.of(bundle).tokenizer == COSYVOICE2.name
    assert_within(bundle.weights["transformer.proj_out.bias"], icefall[0].transformer.proj_out.bias.data, 2e-4)


def test_training_refuses_what_does_not_go_together(runs, icefall, data, tmp_path, capsys):
    write_bundle(tmp_path / "text", tiny_bundle())
    for manifests, args, cause in (
        ("fbank", (), "tts-core semantic-tokens"),
        ("tokens", ("--variant", "v1"), "zeroes the fillers"),
        ("tokens", ("--pretrained-model-path", icefall[1]), "has the tokens of k-means"),
        ("tokens", ("--pretrained-model-path", tmp_path / "text"), "is a model of text"),
        ("tokens", ("--sample-text", "abc", "--sample-interval", 1), "cannot speak --sample-text"),
    ):
        with pytest.raises(UserError, match=cause):
            tiny_tokens.train_flow(data / manifests, tmp_path / "exp", *args)
    with pytest.raises(UserError, match="give --use-cosyvoice-semantic-token True"):
        tones.train_f5(data / "fbank", tmp_path / "exp", "--pretrained-model-path", icefall[1])
    assert "F5-TTS lacks" in refusal(capsys, "export-f5", icefall[1], "--output-dir", tmp_path / "f5")

    shutil.copytree(runs["padded"], tmp_path / "resumed")
    for split in ("train", "valid"):
        cuts = list(read_cuts(manifest_path(data / "tokens", split)))
        for cut in cuts:
            cut.supervisions[0].custom["semantic_tokenizer"]["digest"] = "refitted"
        write_cuts(manifest_path(tmp_path, split), cuts)
    with pytest.raises(UserError, match="digest is refitted"):
        tiny_tokens.train_flow(tmp_path, tmp_path / "resumed", "--max-steps", 5)
