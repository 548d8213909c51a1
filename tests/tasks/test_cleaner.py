"""Cleaning corpora and prompts. The dry speech is the base's own, and no test depends on its exact sound."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import torch
from lhotse import Recording, SupervisionSegment
from scipy.signal import fftconvolve

import tts_core
from tests import tones
from tests.recipes.shell import call, copy_of
from tts_core.audio.condition import measure_condition
from tts_core.audio.pitch import track_pitch
from tts_core.audio.room_waveforms import recorded_in_random_rooms
from tts_core.checkpoint.bundle import read_bundle
from tts_core.data.features import cut_audio
from tts_core.data.manifests import SPLITS, manifest_path, read_cuts, transcript, with_custom, write_cuts
from tts_core.pretrained import shipped
from tts_core.pretrained.cleaner import RoomRemover
from tts_core.synthesizers.f5.prompts import without_room
from tts_core.tasks.f5.towards_base import towards_base

RATE = 24000
TEXT = "Pick up a cup of tea, and take it back to the kitchen."


@pytest.fixture(scope="module")
def voice():
    return tts_core.load(device="cpu")


@pytest.fixture(scope="module")
def dry(voice):
    audio = voice.synthesize(TEXT).audio.numpy()
    return np.pad(0.06 * audio / audio.std(), (RATE // 4, RATE))


def in_a_room(audio, decay_s=0.5, snr_db=20):
    rng, time = np.random.default_rng(0), np.arange(RATE) / RATE
    echo = rng.normal(size=RATE) * 10 ** (-3 * time / decay_s) * (time > 0.005)
    heard = audio + 0.7 * fftconvolve(audio, echo / np.linalg.norm(echo))[: len(audio)]
    return (heard + 0.06 * 10 ** (-snr_db / 20) * rng.normal(size=len(audio))).astype(np.float32)


def write_splits(folder, clips):
    """`clips` are (speaker, audio). Each cut starts a second into its file, and has an id that is no file name."""
    folder.mkdir()
    cuts = []
    for number, (speaker, audio) in enumerate(clips):
        soundfile.write(folder / f"{number}.wav", np.pad(audio, (RATE, 0)), RATE)
        cut = Recording.from_file(folder / f"{number}.wav").to_cut().truncate(offset=1).with_id(f"../{number}")
        cut.supervisions = [SupervisionSegment(cut.id, cut.recording_id, 0, cut.duration, text=TEXT, speaker=speaker)]
        cuts.append(cut)
    for split in SPLITS:
        write_cuts(manifest_path(folder, split), cuts if split == "train" else [])
    return cuts


def cleaned(tmp_path, clips, *flags):
    """Returns the cuts before and after, and the treatments."""
    before = write_splits(tmp_path / "cuts", clips)
    files = {path: path.read_bytes() for path in (tmp_path / "cuts").iterdir()}
    tones.command("clean", "--manifest-dir", tmp_path / "cuts", "--output-dir", tmp_path / "cleaned", *flags)
    assert files == {path: path.read_bytes() for path in (tmp_path / "cuts").iterdir()}
    after = list(read_cuts(manifest_path(tmp_path / "cleaned", "train")))
    assert [(cut.id, transcript(cut)) for cut in after] == [(cut.id, TEXT) for cut in before]
    return before, after, [(cut.custom or {}).get("cleaned") for cut in after]


def condition(cut):
    return measure_condition(cut_audio(cut, RATE).numpy(), RATE)


def test_the_room_goes_and_the_timing_pitch_and_level_stay(dry):
    heard = in_a_room(dry)
    result = RoomRemover()(torch.from_numpy(heard), RATE)
    before, after = measure_condition(heard, RATE), measure_condition(result.numpy(), RATE)
    assert {"noisy", "echoing"} <= set(before.faults) and not after.needs_cleaning
    assert len(result) == len(heard) and after.level_dbfs == pytest.approx(before.level_dbfs, abs=4)
    found, true = (track_pitch(each, RATE, 0.01) for each in (result, torch.from_numpy(dry)))
    assert ((found - true).abs() < 0.05 * true).sum() > 0.7 * (true > 0).sum()


def test_a_clean_corpus_is_left_alone(tmp_path, dry):
    before, after, _ = cleaned(tmp_path, [(None, dry), (None, 0.8 * dry)], "--base", tmp_path / "never read")
    assert [cut.to_dict() for cut in after] == [cut.to_dict() for cut in before]


def test_each_speaker_gets_what_their_recordings_need(tmp_path, dry):
    room, steady = in_a_room(dry), 0.1 * np.sin(np.arange(3 * RATE) / 10)
    clips = [("room", room), ("room", 0.2 * room), ("room", room[: RATE + RATE // 2]), ("room", steady)]
    clips += [("uneven", dry), ("uneven", 0.2 * dry), ("dry", dry), ("dry", dry), ("dry", room), ("quiet", 0.05 * dry)]
    before, after, treatments = cleaned(tmp_path, clips)
    assert treatments == ["room", "room", "room", None, "level", "level", None, None, "room", "level"]
    assert [condition(after[index]).level_dbfs for index in (0, 1, 4, 5, 9)] == pytest.approx([-22] * 5, abs=0.1)
    assert after[0].supervisions[0].duration == after[0].duration < before[0].duration - 0.7
    assert after[4].duration == before[4].duration and after[4].supervisions[0].speaker == "uneven"


def test_every_clip_can_be_cleaned_on_request(tmp_path, dry):
    assert cleaned(tmp_path, [(None, dry)], "--every-clip", True)[2] == ["room"]


def test_only_a_prompt_from_a_room_is_cleaned(tmp_path, voice, dry, caplog):
    prompt = torch.from_numpy(dry)
    assert without_room(prompt, RATE) is prompt
    soundfile.write(tmp_path / "room.wav", in_a_room(dry, snr_db=12), RATE)
    with caplog.at_level("INFO"):
        for text in ("Hello there.", "Hello again."):
            voice.synthesize(text, prompt_audio=tmp_path / "room.wav", prompt_text=TEXT)
    assert caplog.text.count("echo out of the prompt") == 1


def test_the_recipe_learns_from_the_cleaned_copies_unless_its_data_is_older_or_it_is_told_not_to(tmp_path, dry):
    folder, data = copy_of("custom/f5_tts", tmp_path / "f5"), tmp_path / "data"
    (tmp_path / "mine").mkdir()
    soundfile.write(tmp_path / "mine/a.wav", in_a_room(dry), RATE)
    (tmp_path / "mine/a.txt").write_text(TEXT)

    def learned_from(*options):
        # corpus.html takes seconds to write, and is left to stage 4, which these stages never reach.
        call(folder, "./prepare.sh", "--metadata", tmp_path / "mine", "--language", "none", *options)
        [cut] = read_cuts(data / "fbank/cuts_train.jsonl.gz")
        return cut.custom.get("cleaned")

    script = folder / "prepare.sh"
    script.write_text(script.read_text().partition("if stage 3")[0])
    assert learned_from() == "room"
    shutil.rmtree(data / "cleaned")
    assert learned_from() is None
    assert learned_from("--clean", "auto") == "room"
    assert learned_from("--clean", False) is None


def test_a_trained_cleaner_is_small_and_can_be_used(tmp_path, dry):
    write_splits(tmp_path / "cuts", [(None, dry)] * 4)
    base = tmp_path / "base"
    tones.command(
        "train-cleaner", "--manifest-dir", tmp_path / "cuts", "--output-dir", base / "cleaner", "--max-steps", 2
    )
    assert (base / "cleaner/model.safetensors").stat().st_size < 1.5e6
    shutil.copytree(shipped.BASE / "vocoder", base / "vocoder")
    for length in (1, 500, 16000):
        result = RoomRemover(base)(torch.from_numpy(dry[RATE : RATE + length]), 16000)
        assert len(result) == length and result.isfinite().all()


def test_a_voice_goes_back_towards_its_own_base_and_further_after_cleaning(tmp_path, dry):
    base = read_bundle(shipped.BASE)
    voice = replace(base, weights={name: weight.float() + 1 for name, weight in base.weights.items()})
    [cut] = write_splits(tmp_path / "cuts", [(None, dry)])
    write_cuts(tmp_path / "cleaned.jsonl.gz", [with_custom(cut, {"cleaned": "room"})])
    ours, other = (
        {"name": "base", "sample": [float(w.flatten()[0]) for w in of.weights.values()]} for of in (base, voice)
    )

    dry_cuts, cleaned = manifest_path(tmp_path / "cuts", "train"), tmp_path / "cleaned.jsonl.gz"
    assert towards_base(voice, 20_000, dry_cuts, shipped.BASE, ours) is voice
    assert towards_base(voice, 700, cleaned, shipped.BASE, other) is voice
    for cuts, kept in ((dry_cuts, 0.75), (cleaned, 0.5)):
        for name, weight in towards_base(voice, 700, cuts, shipped.BASE, ours).weights.items():
            is_own = not name.startswith("transformer.") or name.endswith(("speaker_embed.weight", "text_embed.weight"))
            assert float((weight - base.weights[name]).mean()) == pytest.approx(1 if is_own else kept, abs=0.01), name


def test_random_rooms_span_dry_noisy_and_echoing_ones(dry):
    torch.manual_seed(0)
    heard = recorded_in_random_rooms(torch.from_numpy(dry[: 3 * RATE] / 0.06).expand(24, -1), RATE)
    faults = [measure_condition(0.01 * each.numpy(), RATE).faults for each in heard]
    assert all(3 <= sum(fault in each for each in faults) < 24 for fault in ("noisy", "echoing"))
