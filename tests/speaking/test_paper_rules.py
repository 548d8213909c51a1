"""--paper-rules, with the evaluation scripts of F5-TTS as the oracle."""

from dataclasses import replace
from pathlib import Path

import pytest
import soundfile
import torch

from tests import tiny_voice
from tests.checkpoint.parts import command, refusal, tiny_bundle
from tests.peers import f5_tts
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import read_bundle, write_bundle
from tts_core.infer.request import Request
from tts_core.infer.request_files import read_requests
from tts_core.speaking.paper_rules import PaperPlanner
from tts_core.specs.f5 import F5Spec
from tts_core.synthesizers.config import SpeakConfig
from tts_core.text.tokenizer import TextConfig, Tokenizer
from tts_core.text.vocabulary import Vocabulary

SEED_TTS = "loud|Hello there.|loud.wav|It costs $25; Dr. Who <b>paid</b> ☃. Twice!\nzh|你好。|quiet.wav|银行在哪里？\n"
LIBRISPEECH_PC = "1-2-3\t1.5\tHello there.\t1-2-4\t2.0\tA well-known, “quoted” text.\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The two lists, whose prompts begin with silence, and a random model with F5-TTS's vocabulary."""
    folder = tmp_path_factory.mktemp("lists")
    (folder / "1/2").mkdir(parents=True)
    noise = torch.randn(24001, generator=torch.Generator().manual_seed(0)) * (torch.arange(24001) > 6000)
    for name, level, rate in (("loud.wav", 0.2, 24000), ("quiet.wav", 0.01, 24000), ("1/2/1-2-3.flac", 0.2, 16000)):
        soundfile.write(folder / name, level * noise, rate)
    soundfile.write(folder / "1/2/1-2-4.flac", 0.1 * noise[-4000:], 16000)
    (folder / "seed.lst").write_text(SEED_TTS)
    (folder / "libri.lst").write_text(LIBRISPEECH_PC)
    tokenizer = Tokenizer(TextConfig("pinyin", "auto"), Vocabulary.read(vocab()))
    write_bundle(folder / "model", tiny_bundle({"tokenizer": tokenizer}, vocab_size=len(tokenizer.vocabulary)))
    return folder


def vocab():
    return Path(f5_tts("model.utils").__file__).parents[1] / "infer/examples/vocab.txt"


def upstream_inputs(path, monkeypatch):
    """Each id's prompt mel, number of new frames and token ids."""

    def load(name):
        audio, rate = soundfile.read(name, dtype="float32")
        return torch.from_numpy(audio)[None], rate

    monkeypatch.setattr("torchaudio.load", load)  # which would need FFmpeg's libraries
    scripts, utils = f5_tts("eval.utils_eval"), f5_tts("model.utils")
    is_seed_tts, table = path.stem == "seed", utils.get_tokenizer(vocab(), "custom")[0]
    rows = scripts.get_seedtts_testset_metainfo(path) if is_seed_tts else None
    rows = rows or scripts.get_librispeech_test_clean_metainfo(path, path.parent)
    return {
        name: (mel, total - known, utils.list_str_to_idx(text, table)[0])
        for [name], _, [mel], [known], [total], text in scripts.get_inference_prompt(rows, min_secs=0)
    }


@pytest.mark.parametrize("name", ["seed.lst", "libri.lst"])
def test_the_model_gets_what_f5_tts_gives_it(folder, monkeypatch, name):
    planner, theirs = (
        PaperPlanner(F5Spec.of(read_bundle(folder / "model"))),
        upstream_inputs(folder / name, monkeypatch),
    )
    for request in read_requests(folder / name):
        mel, num_new_frames, ids = theirs[request.id]
        prompt, [plan], *_ = planner(request, SpeakConfig())
        torch.testing.assert_close(prompt.mel, mel, atol=5e-3, rtol=0)
        assert (plan.num_new_frames, plan.ids.tolist()) == (num_new_frames, ids.tolist())


def test_a_list_is_spoken_at_their_lengths_and_again_when_the_rules_change(folder, tmp_path, monkeypatch):
    flags = ("--model", folder / "model", "--vocoder", "griffin-lim", "--num-steps", 1, "--output-dir", tmp_path)
    [(_, num_new_frames, _)] = upstream_inputs(folder / "libri.lst", monkeypatch).values()
    for by_their_rules in (False, True):
        command("synthesize", *flags, "--input", folder / "libri.lst", "--paper-rules", by_their_rules)
        assert (soundfile.info(tmp_path / "1-2-4.wav").frames == 256 * num_new_frames) == by_their_rules


def test_what_the_rules_cannot_cover_is_refused(folder, tmp_path, capsys):
    flags = ("synthesize", "--paper-rules", True, "--model", tiny_voice.bundle())
    assert "needs --input" in refusal(capsys, *flags, "--text", "hello", "--output", tmp_path / "a.wav")
    assert "its own timing" in refusal(capsys, *flags, "--input", folder / "libri.lst", "--output-dir", tmp_path)
    planner, request = PaperPlanner(F5Spec.of(read_bundle(folder / "model"))), Request("a", "Hi.")
    with pytest.raises(UserError, match="needs a prompt"):
        planner(request, SpeakConfig())
    with pytest.raises(UserError, match="at most 90 s"):
        planner(replace(request, text="word " * 99, prompt_audio=folder / "loud.wav", prompt_text="A."), SpeakConfig())
