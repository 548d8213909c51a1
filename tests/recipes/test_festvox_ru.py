"""The four recipes of festvox_ru, on one miniature of the package, whose prepared data they share."""

import json

from tests.recipes import miniatures, shell
from tests.recipes.shell import call

BRIEFLY = "--max-steps 2 --sample-interval 0 --tensorboard False --oom-check False"
SPLIT = ("--num-valid", 1, "--num-test", 1)
ALIGNED = (*SPLIT, "--aligner-steps", 3)
RUN = ("./run.sh", "--stage", 2, "--device", "cpu")


def copy_of(recipe, root):
    return shell.copy_of(f"festvox_ru/{recipe}", root / "my recipes" / recipe)


def scored(folder):
    """A model that has learned nothing may never stop."""
    counts = json.loads((folder / "score.json").read_text())["counts"]
    return counts["ok"] + counts["truncated"]


def test_the_voices_read_the_layout_of_the_package_and_share_one_aligner(tmp_path, tiny_model):
    f5 = copy_of("f5_tts", tmp_path)
    miniatures.festvox_ru(f5.parent / "download")
    assert "24 edges of pauses: median error" in call(f5, "./prepare.sh", *ALIGNED, "--vocoder-steps", 0)
    assert "+" not in (f5.parent / "data/lang/tokens.txt").read_text("utf-8")
    output = call(f5, "python", "train.py", "--exp-dir", "elsewhere", "--device", "cpu", *BRIEFLY.split())
    assert "Finished: 2 updates" in output

    tacotron = copy_of("tacotron", tmp_path)
    assert "updates" not in call(tacotron, "./prepare.sh", *ALIGNED)
    output = call(tacotron, *RUN, "--stop-stage", 4, "--", *BRIEFLY.split())
    assert "off_alignment" in output and len(list(tacotron.glob("exp/infer/test/*.wav"))) == 1

    llm, model = copy_of("llm_f5", tmp_path), tiny_model()
    assert "updates" not in call(llm, "./prepare.sh", *ALIGNED, "--encoder", model, "--layer", 1, "--num-codes", 20)
    speak = ("--infer-flags", "--num-steps 1 --max-new-tokens 10 --top-k 1")
    call(llm, *RUN, "--asr", model, *speak, "--lm-flags", BRIEFLY, "--", *BRIEFLY.split())
    assert scored(llm / "exp/infer/test") == scored(llm / "exp/infer/true_tokens") == 1
    assert json.loads((llm / "exp/export/llm/config.json").read_text())["reads_prompt"] is False


def test_the_codec_is_scored_whole_and_by_its_first_layer(tmp_path, tiny_model):
    codec, model = copy_of("speech_tokenizer", tmp_path), tiny_model()
    miniatures.festvox_ru(codec.parent / "download")
    call(codec, "./prepare.sh", *SPLIT, "--teacher", model, "--teacher-layer", 1)
    call(codec, *RUN, "--asr", model, "--", "--n-filters", 2, "--codebook-size", 4, *BRIEFLY.split())
    folders = [codec / "exp/infer" / name for name in ("test", "first_layer")]
    assert [scored(each) for each in folders] == [1, 1]
    assert len({next(each.glob("*.wav")).read_bytes() for each in folders}) == 2
    assert json.loads((folders[0] / "codes.json").read_text())["num_cuts"] == 1
