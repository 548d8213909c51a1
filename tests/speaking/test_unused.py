"""A flag that a model does not read is pointed out, and one that it reads is not."""

import json
from pathlib import Path

import pytest

import tts_core
from tests import tones

RELEASED = Path(__file__).parents[1] / "released/format_1"
BUNDLES, CLIP = RELEASED / "bundles", RELEASED / "clips/u0.wav"
TEXT, CONVERT = ("--text", "bad."), ("--source-audio", CLIP)
PROMPT = ("--prompt-audio", CLIP, "--prompt-text", "bad.")


@pytest.mark.parametrize(
    ("bundle", "args", "warning"),
    [
        ("f5_aligned", (*TEXT, *PROMPT, "--num-steps", 1, "--speed", 2, "--seed", 1), None),
        ("f5_aligned", (*TEXT, "--num-steps", 1, "--top-k", 5, "--num-layers", 1), "--top-k, --num-layers have"),
        ("f5_aligned", (*TEXT, "--num-steps", 1, "--speed", 2, "--duration", 1), "--speed has"),
        ("tacotron", (*TEXT, "--stop-threshold", 0.01, "--num-steps", 2), "--num-steps has"),
        ("token_f5", (*CONVERT, *PROMPT, "--num-steps", 1), "--prompt-text has"),
        ("llm_f5", (*TEXT, *PROMPT, "--num-steps", 1, "--max-new-tokens", 8), None),
        ("llm_f5", (*CONVERT, "--num-steps", 1, "--temperature", 1), "--temperature has"),
        ("vocos", ("--speed", 2, "--seed", 1, "--duration", 1), "--speed, --seed, --duration have"),
        ("token_f5/semantic_tokenizer", ("--num-layers", 1, "--pitch", 2), "--pitch has"),
    ],
)
def test_the_command_names_the_flags_that_have_no_effect(bundle, args, warning, tmp_path, capsys):
    if args[0] in (TEXT[0], CONVERT[0]):
        files = ("--output", tmp_path / "a.wav", "--vocoder", BUNDLES / "vocos")
    else:
        (tmp_path / "in.jsonl").write_text(json.dumps({"id": "a", "text": "bad.", "reference_audio": str(CLIP)}))
        files = ("--input", tmp_path / "in.jsonl", "--output-dir", tmp_path)
    tones.command("synthesize", "--model", BUNDLES / bundle, *args, *files)
    warnings = [line for line in capsys.readouterr().err.splitlines() if "no effect" in line]
    assert warnings == ([f"warning: {warning} no effect with this model and input"] if warning else [])
    assert (tmp_path / "a.wav").is_file()


def test_python_names_them_too(caplog):
    voice = tts_core.load(BUNDLES / "f5_aligned", vocoder=BUNDLES / "vocos")
    voice.synthesize("bad.", num_steps=1)
    assert not caplog.text
    voice.synthesize("bad.", num_steps=1, top_p=0.5, prompt_tokens=[1])
    tts_core.load(BUNDLES / "vocos", vocoder="griffin-lim")
    assert [each.split(" no effect")[0] for each in caplog.messages] == ["--top-p, prompt_tokens have", "--vocoder has"]
