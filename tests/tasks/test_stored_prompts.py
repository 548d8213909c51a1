"""Without speaker vectors, a model keeps its speakers' names with a prompt for each."""

import json

import soundfile

import tts_core
from tests import tones
from tests.tiny_voice import RELEASED
from tts_core.checkpoint.bundle import read_bundle
from tts_core.data.manifests import read_cuts, transcript, write_cuts
from tts_core.specs.f5 import F5Spec


def test_training_stores_a_prompt_of_each_speaker_unless_told_not_to(tone_data, tmp_path):
    said = {"anna/excited": set(), "zoe": set()}
    for split in ("train", "valid"):
        cuts = list(read_cuts(tone_data / f"fbank/cuts_{split}.jsonl.gz"))
        for number, cut in enumerate(cuts):
            cut.supervisions[0].speaker = name = "zoe" if number % 3 else "anna/excited"
            said[name].add(transcript(cut))
        write_cuts(tmp_path / f"fbank/cuts_{split}.jsonl.gz", cuts)
    settings = ("--tokens", tone_data / "lang/tokens.txt", "--max-steps", 1, "--vocoder", "griffin-lim")
    tones.train_f5(tmp_path / "fbank", tmp_path / "exp", *settings)
    tones.command("export", "--exp-dir", tmp_path / "exp")
    spec = F5Spec.of(read_bundle(export := tmp_path / "exp/export"))
    assert spec.default_prompt.speaker == "zoe" and tts_core.load(export).speakers == list(said)
    assert all(spec.named_prompts[name].text in texts for name, texts in said.items())

    # The one cut of anna has no other to be its prompt, and gets the stored one.
    files = ("--input", tmp_path / "fbank/cuts_valid.jsonl.gz", "--output-dir", tmp_path / "out")
    tones.command("synthesize", "--model", export, *files, "--num-steps", 1, "--vocoder", RELEASED / "vocos")
    rows = map(json.loads, (tmp_path / "out/results.jsonl").read_text().splitlines())
    assert [row["speaker"] for row in rows] == ["anna/excited", "zoe", "zoe"]

    tones.command("export", "--exp-dir", tmp_path / "exp", "--store-prompt", False)
    assert not list(export.rglob("*.wav")) and tts_core.load(export).speakers == []


def test_each_import_adds_a_speaker_and_the_first_stays_the_default(tmp_path):
    model = RELEASED / "f5_padded"
    for name, text in (("zoe", "bad cab."), ("ann", "dab."), ("ann", "bad a dab.")):
        soundfile.write(tmp_path / "a.wav", tones.speak(text[:-1]), 24000)
        prompt = ("--prompt-audio", tmp_path / "a.wav", "--prompt-text", text)
        tones.command("import-model", model, "--speaker", name, *prompt, "--output-dir", model := tmp_path / "cast")
    spec = F5Spec.of(read_bundle(model))
    assert {name: each.text for name, each in spec.named_prompts.items()} == {"zoe": "bad cab.", "ann": "bad a dab."}
    voice = tts_core.load(model, vocoder=RELEASED / "vocos")
    heard = [voice.synthesize("bad.", num_steps=1, speaker=name).companions["prompt"] for name in (None, "ann")]
    assert list(map(tones.transcribe, heard)) == ["badcab", "badadab"]
