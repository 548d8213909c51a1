import numpy as np
import pytest
import torch
import transformers
from lhotse import AudioSource, Recording

from tests import tiny_codec
from tests.tiny_codec import HOP, WIDTH, attach, command, flags_of
from tests.tiny_tokens import save_whisper
from tts_core.base.errors import UserError
from tts_core.data.crops import first_frame
from tts_core.data.features import cut_audio
from tts_core.data.manifests import manifest_path, read_cuts, write_cuts
from tts_core.data.teacher import load_teacher, teacher_array, with_teacher
from tts_core.data.teacher_lists import FeatureLists
from tts_core.runtime.distributed import World
from tts_core.semantic.encoder import SpeechEncoder
from tts_core.tasks.codec.task import CodecTask

SMALL = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}


def cuts_of(folder, split="train"):
    return list(read_cuts(manifest_path(folder, split)))


def test_crops_lie_on_the_teachers_grid_and_short_clips_are_masked(manifests, tmp_path):
    task = CodecTask(flags_of(manifests, tmp_path), World())
    crops = [crop for epoch in range(3) for crop in task.cropping.crops(cuts_of(manifests), 0, epoch)]
    assert len(set(map(first_frame, crops))) > 5
    batch = task.collate(crops)
    assert batch.teacher.shape == (len(crops), 7, WIDTH)
    assert (batch.num_samples[0], batch.num_teacher_frames[0]) == (1500, 4)
    assert set(batch.num_teacher_frames.tolist()) == {4, 6, 7}
    for audio, _, teacher, count in zip(*batch, strict=True):
        levels = audio.view(-1, HOP).abs()[:count]
        torch.testing.assert_close(levels, teacher[:count, :1].expand_as(levels))


@pytest.mark.parametrize("layer", ["avg", "1"])
def test_stored_features_are_huberts(corpus, layer):
    model = transformers.HubertModel(transformers.HubertConfig(**SMALL, conv_dim=[8] * 7)).eval()
    model.save_pretrained(corpus / "hubert")
    transformers.Wav2Vec2FeatureExtractor(do_normalize=False).save_pretrained(corpus / "hubert")
    folders = ("--manifest-dir", corpus / "cuts", "--output-dir", corpus / "teacher")
    command("teacher-features", *folders, "--teacher", corpus / "hubert", "--layer", layer, "--device", "cpu")
    cuts = cuts_of(corpus / "teacher")
    assert [cut.id for cut in cuts] == [cut.id for cut in cuts_of(corpus / "cuts")]
    for cut in cuts:
        states = model(cut_audio(cut, 16000)[None], output_hidden_states=True).hidden_states
        wanted = sum(states) / 3 if layer == "avg" else states[1]
        torch.testing.assert_close(load_teacher(cut), wanted[0], rtol=0, atol=2e-3)
    assert CodecTask(flags_of(corpus / "teacher", corpus), World()).model.arch.semantic_dimension == 16
    with pytest.raises(UserError, match="has layers 0 to 2"):
        SpeechEncoder.pretrained(str(corpus / "hubert"), 3)


def test_whispers_encoder_can_teach(tmp_path):
    save_whisper(tmp_path)
    assert SpeechEncoder.pretrained(str(tmp_path), None)(torch.randn(16000)).shape == (50, 8)


@pytest.mark.parametrize("layer", [0, 1, 2, None])
def test_without_padding_whisper_is_that_of_transformers_with_a_window_of_the_audios_length(layer, tmp_path):
    oracle, audio = save_whisper(tmp_path).encoder, torch.randn(16000)
    oracle.config.max_source_positions = 50
    oracle.embed_positions = torch.nn.Embedding.from_pretrained(oracle.embed_positions.weight[:50])
    mel = transformers.WhisperFeatureExtractor(chunk_length=1)(audio.numpy(), sampling_rate=16000, return_tensors="pt")
    states = torch.cat(oracle(mel.input_features, output_hidden_states=True).hidden_states)
    ours = SpeechEncoder.pretrained(str(tmp_path), layer, pad_to_window=False)(audio)
    torch.testing.assert_close(ours, states.mean(dim=0) if layer is None else states[layer], rtol=1e-4, atol=1e-4)


def test_lists_as_users_save_them_give_the_same_cuts(corpus):
    clean = manifest_path(attach(corpus), "train").read_bytes()
    rows = [line.split("\t") for line in (corpus / "list.txt").read_text().splitlines() if "test" not in line]
    lines = [f"D:\\old\\{audio.replace('wav', 'flac')} \t\t{corpus / features}\r\n\r\n" for audio, features in rows]
    (corpus / "one.txt").write_text("".join(["audio\tfeature\n", *lines[:4]]), encoding="utf-8-sig", newline="")
    (corpus / "two.txt").write_text("".join(lines[3:]), encoding="utf-8-sig", newline="")
    assert manifest_path(attach(corpus, corpus / "one.txt", corpus / "two.txt"), "train").read_bytes() == clean


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "the audio of cut train-4000"),
        ("train-4000.wav train-4000.npy", "line 2: write an audio file, a tab"),
        ("train-4000.wav\tnone.npy", "line 2: cannot read the .npy file of cut train-4000"),
        ("train-4000.wav\ttrain-4000.wav", "line 2: cannot read"),
        ("train-4000.wav\tflat.npy", "cut train-4000 are float64 of shape [12]"),
        ("a/train-4000.wav\ttrain-4000.npy\nb/train-4000.wav\tflat.npy", "both fit cut train-4000"),
    ],
)
def test_a_bad_line_is_named(corpus, capsys, line, cause):
    np.save(corpus / "flat.npy", np.zeros(12))
    listing = corpus / "list.txt"
    listing.write_text(listing.read_text().replace("train-4000.wav\ttrain-4000.npy", line))
    with pytest.raises(SystemExit):
        attach(corpus)
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("features", "cause"),
    [
        (np.zeros((6, WIDTH)), "train-4000 has 6 teacher frames"),
        (np.zeros((25, WIDTH)), "train-4000 has 25 teacher frames"),
        (np.zeros((12, 5)), "train-4000 has teacher features of width 5"),
        (np.full((12, WIDTH), np.nan), "train-4000 hold NaN"),
    ],
)
def test_features_that_do_not_fit_are_refused_with_the_cuts_id(corpus, features, cause):
    np.save(corpus / "train-4000.npy", features)
    with pytest.raises(UserError, match=cause):
        tiny_codec.run(attach(corpus), corpus / "exp", "--max-cuts 20")


def test_a_cut_beyond_those_checked_at_the_start_is_refused_when_it_is_met(corpus, monkeypatch):
    monkeypatch.setattr("tts_core.tasks.codec.task._CUTS_CHECKED_FIRST", 1)
    np.save(corpus / "train-4000.npy", np.zeros((25, WIDTH)))
    CodecTask(flags_of(attach(corpus), corpus), World())
    with pytest.raises(UserError, match="train-4000 has 25 teacher frames"):
        tiny_codec.run(corpus / "teacher", corpus / "exp", "--max-cuts 20")


def test_only_distillation_needs_a_teacher(corpus, caplog):
    with pytest.raises(UserError, match="train-1500 has no teacher features"):
        tiny_codec.run(corpus / "cuts", corpus / "exp")
    task = tiny_codec.run(corpus / "cuts", corpus / "exp", "--distill-weight 0 --mel-only-steps 9")
    assert task.model.quantizer.started and "skipped" not in caplog.text


def test_recordings_with_the_same_name_keep_their_own_features(tmp_path):
    cuts = {}
    for speaker in "abc":
        source = AudioSource("file", [0], str(tmp_path / "moved" / speaker / "001.flac"))
        cuts[speaker] = Recording(speaker, [source], 16000, 16000, 1.0).to_cut()
        np.save(tmp_path / f"{speaker}.npy", np.zeros((50, 4)))
    (tmp_path / "list.txt").write_text("/old/b/001.wav\tb.npy\n/old/a/001.wav\ta.npy\n")
    lists = FeatureLists([tmp_path / "list.txt"], cuts.values())
    assert [teacher_array(lists.attach(cuts[speaker])).storage_key for speaker in "ab"] == ["a.npy", "b.npy"]
    assert not lists.names(cuts["c"])
    (tmp_path / "list.txt").write_text("/old/001.wav\ta.npy\n")
    with pytest.raises(UserError, match="line 1 fits both"):
        FeatureLists([tmp_path / "list.txt"], cuts.values())


def test_a_run_does_not_resume_with_another_teacher(manifests, tmp_path):
    tiny_codec.run(manifests, tmp_path / "exp", "--max-steps 1")
    for split in ("train", "valid"):
        cuts = [with_teacher(cut, teacher_array(cut), "another") for cut in cuts_of(manifests, split)]
        write_cuts(manifest_path(tmp_path, split), cuts)
    with pytest.raises(UserError, match="teacher is another, was listed files"):
        tiny_codec.run(tmp_path, tmp_path / "exp", "--max-steps 2")
