import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import soundfile
import torch
import transformers

import tts_core
from tests import ranks, tiny_lm, tones
from tests.checkpoint.published_vocoders import save_bigvgan
from tests.models.tiny import tiny_f5
from tests.tones import command
from tts_core.audio.config import MELS
from tts_core.audio.io import wav_bytes
from tts_core.base.errors import UserError
from tts_core.base.flags import parse_flags
from tts_core.checkpoint.bundle import Bundle, read_bundle, write_bundle
from tts_core.infer.loop import InferConfig, infer, synthesize_batch
from tts_core.infer.request import Request
from tts_core.infer.seed_tts_cosy2 import read_split
from tts_core.models.f5.architecture import ALIGNED
from tts_core.recipe import run_inference
from tts_core.runtime.distributed import World
from tts_core.semantic.bundles import tokens_of
from tts_core.semantic.config import KMeansConfig
from tts_core.semantic.encoder import SpeechEncoder
from tts_core.semantic.kmeans import fit_kmeans
from tts_core.semantic.token_spec import COSYVOICE2
from tts_core.speaking.llm_f5_flags import LlmF5InferFlags
from tts_core.specs.f5 import StoredPrompt, TokenF5Spec

NUM_CODES = 20
QUICK = ("--num-steps", 2, "--max-new-tokens", 20, "--device", "cpu")
PROMPT_TEXT = "abc def"


def flags_of(*args):
    return parse_flags(LlmF5InferFlags, LlmF5InferFlags(model="no/bundle/here"), [str(arg) for arg in (*QUICK, *args)])


def rows_of(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


def sound(duration_s, level=0.1):
    return np.resize(tones.speak("abc def ghi", level=level), round(duration_s * 24000))


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tiny_model):
    """Random models: llm/ and flow/, their join in export/, and the prompt me.wav."""
    folder, audio = tmp_path_factory.mktemp("llm_f5"), torch.from_numpy(sound(1))
    encoder = SpeechEncoder.pretrained(str(tiny_model()), 1)
    tokenizer = fit_kmeans(encoder, [torch.from_numpy(sound(4))], KMeansConfig("tiny", "1", NUM_CODES))
    model = tiny_f5(vocab_size=NUM_CODES, depth=1, **ALIGNED)
    prompt = StoredPrompt(wav_bytes(audio, 24000), "ghi", (5,) * 25)
    spec = TokenF5Spec(model.arch, MELS["vocos"], tokens_of(tokenizer), tokenizer, default_prompt=prompt)
    write_bundle(folder / "flow", Bundle(spec.blueprint(), model.state_dict()))
    tiny_lm.save_icefall(folder / "llm", NUM_CODES)
    command("export", "--llm", folder / "llm", "--flow", folder / "flow", "--output-dir", folder / "export")
    soundfile.write(folder / "me.wav", sound(1.2), 24000, "FLOAT")
    return folder


@pytest.fixture(scope="module")
def icefall(tmp_path_factory):
    """The flags of icefall's command, naming random models in the layouts of its own."""
    folder = tmp_path_factory.mktemp("icefall")
    model = tiny_f5(vocab_size=6561, depth=1, variant="v0")
    torch.save({"model": model.state_dict()}, folder / "epoch-10-avg-5.pt")
    save_bigvgan(folder / "bigvgan")
    return (
        *("--llm-model-name-or-path", tiny_lm.save_icefall(folder / "checkpoint-805000", 6561)),
        *("--tokenizer-dir", tiny_lm.save_base(folder / "qwen")),
        *("--flow-matching-model-path", folder / "epoch-10-avg-5.pt", "--vocoder-dir", folder / "bigvgan"),
        *("--decoder-dim", 32, "--nhead", 3, "--num-decoder-layers", 1, "--use-cosyvoice-semantic-token", True),
    )


def ending_at(synthesizer, length):
    """Make its LM close its turn when, and only when, the chat has `length` ids."""

    def steer(_network, _args, inputs, output):
        output.logits[:, -1, -1] = torch.where(inputs["position_ids"][:, -1] == length - 1, 1e3, -1e3)

    synthesizer.model.decoder._network.register_forward_hook(steer, with_kwargs=True)
    return synthesizer


def save_split(folder, split="test_zh", count=3, shards=1, **changes):
    """As the datasets library writes it."""
    columns = {
        "id": [f"utt{n}" for n in range(count)],
        "prompt_text": ["你好。"] * count,
        "target_text": ["再见" * (n + 1) for n in range(count)],
        "prompt_audio": [{"bytes": wav_bytes(torch.from_numpy(sound(1)), 24000), "path": "../a.wav"}] * count,
        "prompt_audio_cosy2_tokens": [[6560 - n] * 25 for n in range(count)],
        "target_audio_cosy2_tokens": [[1]] * count,
    }
    table = pyarrow.table({name: each for name, each in (columns | changes).items() if each is not None})
    (folder / "data").mkdir(parents=True, exist_ok=True)
    for shard, rows in enumerate(np.array_split(range(count), shards)):
        pyarrow.parquet.write_table(table.take(rows), folder / f"data/{split}-{shard:05d}-of-{shards:05d}.parquet")
    return folder


def test_the_joined_bundle_speaks_with_or_without_a_prompt(folder, tmp_path):
    voice, quick = tts_core.load(folder / "export"), {"num_steps": 2, "max_new_tokens": 20}
    prompts = [
        {},
        {"default_prompt": False},
        {"prompt_audio": folder / "me.wav", "prompt_text": PROMPT_TEXT},
        {"prompt_audio": folder / "me.wav", "prompt_text": PROMPT_TEXT, "prompt_tokens": torch.arange(30) % 7},
    ]
    results = [voice.synthesize("jkl", **quick, **prompt) for prompt in prompts]
    assert len({tuple(each.arrays["tokens"].tolist()) for each in results}) == 4
    for each in results:
        assert abs(len(each.arrays["mel"]) - 3.75 * len(each.arrays["tokens"])) < 1

    soundfile.write(tmp_path / "long.wav", sound(21), 24000)
    long = {"prompt_audio": tmp_path / "long.wav", "prompt_text": PROMPT_TEXT, "prompt_tokens": [1] * 525}
    assert torch.equal(voice.synthesize("jkl", **quick, **long).arrays["tokens"], results[1].arrays["tokens"])
    untranscribed = voice.synthesize("jkl", **quick, prompt_audio=folder / "me.wav")
    assert torch.equal(untranscribed.arrays["tokens"], results[1].arrays["tokens"])
    assert not torch.equal(untranscribed.arrays["mel"], results[1].arrays["mel"])
    command("synthesize", "--model", folder / "export", "--text", "jkl", "--output", tmp_path / "a.wav", *QUICK)
    assert (tmp_path / "a.wav").read_bytes() == wav_bytes(results[0].audio, 24000)
    transformers.AutoModelForCausalLM.from_pretrained(folder / "export/llm")


def test_the_lm_reads_both_texts_and_continues_the_prompts_tokens_in_every_chunk(folder):
    synthesizer, heard = flags_of("--model", folder / "export").synthesizer(torch.device("cpu")), []
    synthesizer = replace(
        synthesizer, model=replace(synthesizer.model, lm=replace(synthesizer.model.lm, chunk_bytes=9))
    )
    synthesizer.model.decoder._network.register_forward_pre_hook(lambda *call: heard.append(call[2]), with_kwargs=True)
    request = Request("a", "One two.  Two one.", folder / "me.wav", "Hello", prompt_tokens=(3,) * 30)
    synthesize_batch(synthesizer, [request], 0)
    for ids, chunk in zip(heard[0]["input_ids"].tolist(), ("One two.", "Two one."), strict=True):
        assert synthesizer.model.lm.chat.tokenizer.decode(ids, skip_special_tokens=False) == (
            f"<|im_start|>user\nConvert the text to speech: Hello {chunk}<|im_end|>\n<|im_start|>assistant\n"
            + "<|s_3|>" * 30
        )


def test_an_lm_that_reads_no_prompt_leaves_it_to_the_flow_model(folder, tmp_path):
    config = shutil.copytree(folder / "export", tmp_path / "export") / "llm/config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"reads_prompt": False}))
    voice, quick = tts_core.load(tmp_path / "export"), {"num_steps": 2, "max_new_tokens": 20}
    prompted, alone = (voice.synthesize("jkl", default_prompt=each, **quick).arrays for each in (True, False))
    assert torch.equal(prompted["tokens"], alone["tokens"]) and not torch.equal(prompted["mel"], alone["mel"])


def test_the_output_has_the_level_of_a_quiet_stereo_prompt(folder, tmp_path):
    soundfile.write(tmp_path / "quiet.wav", np.stack([sound(1.2, level=0.01)] * 2, axis=1), 24000, "FLOAT")
    voice, options = tts_core.load(folder / "export"), {"prompt_tokens": [3] * 30, "num_steps": 2, "max_new_tokens": 9}
    paths = (folder / "me.wav", tmp_path / "quiet.wav")
    loud, quiet = (voice.synthesize("jkl", prompt_audio=path, **options).audio for path in paths)
    assert float(quiet.std() / loud.std()) == pytest.approx(0.1, rel=0.02)


def test_a_source_recording_is_converted_beside_texts_without_the_lm(folder):
    synthesizer = flags_of("--model", folder / "export").synthesizer(torch.device("cpu"))
    requests = [Request("a", "jkl"), Request("text", "", source_audio=folder / "me.wav"), Request("c", "abc")]
    first, converted, _ = synthesize_batch(synthesizer, requests, 0)
    assert torch.equal(first.arrays["tokens"], synthesize_batch(synthesizer, requests[:1], 0)[0].arrays["tokens"])
    alone = tts_core.load(folder / "flow").convert(folder / "me.wav", num_steps=2)
    assert len(converted.arrays["tokens"]) == 30 and torch.equal(converted.audio, alone.audio)


def test_a_source_recording_is_never_overwritten(folder, capsys):
    before, source = (folder / "me.wav").read_bytes(), folder / "me.wav"
    with pytest.raises(SystemExit):
        command("synthesize", "--model", folder / "export", "--source-audio", source, "--output", source)
    assert "would overwrite the source" in capsys.readouterr().err and source.read_bytes() == before


def test_an_lm_that_stops_at_once_or_never_gives_that_request_a_status(folder, tmp_path):
    synthesizer = flags_of("--model", folder / "export", "--default-prompt", False).synthesizer(torch.device("cpu"))
    ending_at(synthesizer, len(synthesizer.model.lm.chat.ids("1" * 12)))
    requests = [Request("fine", "1" * 2), Request("at-once", "1" * 12), Request("never", "1" * 13)]
    rows = infer(synthesizer, requests, InferConfig(tmp_path, save_arrays=True), World()).rows
    assert [row["status"] for row in rows] == ["ok", "failed", "truncated"]
    assert "ended at once" in rows[1]["error"]
    assert sorted(path.stem for path in tmp_path.glob("*.wav")) == ["fine", "never"]
    assert [len(np.load(tmp_path / f"tokens/{name}.npy")) for name in ("fine", "never")] == [10, 20]


def test_a_3_s_prompt_with_a_12_s_target_loses_nothing_at_its_start(icefall, tmp_path):
    soundfile.write(tmp_path / "me.wav", sound(3), 24000)
    request = Request("a", "再见", tmp_path / "me.wav", "你好", prompt_tokens=tuple(range(75)))
    synthesizer = flags_of(*icefall, "--max-new-tokens", 400, "--top-k", 1).synthesizer(torch.device("cpu"))
    ending_at(synthesizer, len(synthesizer.model.lm.chat.ids("你好再见", range(75 + 300))))
    one, other = (synthesize_batch(synthesizer, [request], seed)[0] for seed in (0, 1))
    assert (one.status, one.duration_s) == ("ok", 12)
    # A frame that was taken for part of the prompt would be the same whatever the noise.
    assert torch.equal(one.arrays["tokens"], other.arrays["tokens"])
    assert (one.arrays["mel"] - other.arrays["mel"]).abs().mean(dim=1).min() > 0.1


def run_ranks(size, flags):
    assert ranks.finish(ranks.start_script(run_inference, flags, size)) == [0] * size


def test_each_request_is_written_once_and_alike_whatever_the_ranks_and_batch(folder, tmp_path):
    prompt = {"prompt_audio": str(folder / "me.wav"), "prompt_text": PROMPT_TEXT}
    rows = [{"id": f"r{n}", "text": "abc de " * (1 + 3 * n), **(prompt if n % 2 else {})} for n in range(4)]
    rows.append({"id": "chunked", "text": "abc de. " * 30})

    def speak(size, batch_size, count):
        output, requests = tmp_path / f"{size}-{batch_size}", tmp_path / f"{count}.jsonl"
        requests.write_text("".join(json.dumps(row) + "\n" for row in rows[:count]))
        options = ("--input", requests, "--output_dir", output, "--batch_size", batch_size, "--save-arrays", True)
        flags = flags_of("--model", folder / "export", *options)
        run_ranks(size, flags) if size > 1 else run_inference(flags)
        journals = "".join(path.read_text() for path in output.glob(".journal/rank-*.jsonl"))
        entries = [json.loads(line) for line in journals.splitlines() if line]
        written = sorted(entry[2]["id"] for entry in entries if len(entry) == 3)  # the others announce files
        assert (
            written == sorted(path.stem for path in output.glob("*.wav")) == sorted(row["id"] for row in rows[:count])
        )
        return output

    alone = speak(1, 1, 5)
    for output in (speak(1, 5, 5), speak(2, 2, 5), speak(3, 8, 5), speak(4, 1, 5), speak(4, 2, 2)):
        for name in (f"{row['id']}.npy" for row in rows_of(output)):
            assert np.array_equal(np.load(output / "tokens" / name), np.load(alone / "tokens" / name))
            assert np.abs(np.load(output / "mel" / name) - np.load(alone / "mel" / name)).max() < 1e-4


def test_icefalls_command_speaks_a_split_and_a_rerun_does_only_what_is_missing(icefall, tmp_path, capsys):
    out, split = tmp_path / "out", ("--dataset", save_split(tmp_path / "set", shards=2), "--split-name", "test_zh")
    split += ("--s3-tokenizer-name", "speech_tokenizer_v2_25hz")  # which need not be fetched
    run_ranks(2, flags_of(*icefall, *split, "--output_dir", out, "--batch_size", 2, "--num_workers", 2))
    assert [(row["id"], row["text"]) for row in rows_of(out)] == [(f"utt{n}", "再见" * (n + 1)) for n in range(3)]
    before = (out / "utt1.wav").read_bytes()
    (out / "utt1.wav").unlink()
    run_inference(flags_of(*icefall, *split, "--output_dir", out, "--num_workers", 0, "--prefetch", 5))
    assert "Wrote 1 files" in capsys.readouterr().out
    assert len((out / "utt1.wav").read_bytes()) == len(before)


def test_a_splits_tokens_are_made_anew_for_a_model_of_other_tokens(folder, tmp_path):
    split = ("--dataset", save_split(tmp_path, count=1), "--split-name", "test_zh")
    run_inference(flags_of("--model", folder / "export", *split, "--output-dir", tmp_path / "out"))
    assert (tmp_path / "out/utt0.wav").is_file()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"split": "test_en"}, "it has test_en"),
        ({"target_text": None}, "no column target_text"),
        ({"prompt_audio": ["a.wav"] * 3}, "id utt0: prompt_audio does not hold the bytes"),
        ({"prompt_audio_cosy2_tokens": ["1 2"] * 3}, "not a list of whole numbers"),
    ],
)
def test_a_split_in_another_layout_is_refused_by_name(tmp_path, changes, message):
    with pytest.raises(UserError, match=message):
        read_split(str(save_split(tmp_path, **changes)), "test_zh", tmp_path / "prompts", 2, 1)


def test_a_half_downloaded_split_is_refused(tmp_path):
    first, second = sorted(save_split(tmp_path, shards=2).glob("data/*"))
    second.write_bytes(second.read_bytes()[:99])
    with pytest.raises(UserError, match="not a parquet file"):
        read_split(str(tmp_path), "test_zh", tmp_path / "prompts", 2, 1)
    first.unlink()
    with pytest.raises(UserError, match="has 1 files of test_zh, not 2"):
        read_split(str(tmp_path), "test_zh", tmp_path / "prompts", 2, 1)


def test_an_official_tokenizers_name_replaces_a_path_that_is_gone(icefall, tmp_path):
    model = tiny_f5(vocab_size=6561, depth=1, variant="v0")
    spec = TokenF5Spec(model.arch, MELS["bigvgan"], COSYVOICE2, "/moved/semantic_tokenizer")
    write_bundle(tmp_path, Bundle(spec.blueprint(), model.state_dict()))
    flags = flags_of(*icefall, "--flow-matching-model-path", tmp_path, "--s3-tokenizer-name", COSYVOICE2.name)
    assert flags.synthesizer(torch.device("cpu")).model.flow.spec.tokenizer == COSYVOICE2.name


def test_parts_that_do_not_belong_together_are_refused(folder, icefall, tmp_path):
    def load(*args):
        return flags_of(*args).synthesizer(torch.device("cpu"))

    with pytest.raises(UserError, match=r"--num-decoder-layers is 22, but .* has 1"):
        load(*icefall, "--num-decoder-layers", 22)
    with pytest.raises(UserError, match="has 6561 speech tokens"):
        load("--model", folder / "export", *icefall[:2])
    with pytest.raises(UserError, match="has the tokens of k-means"):
        load("--model", folder / "export", *icefall[4:])
    with pytest.raises(UserError, match="has the tokens of k-means"):
        load(*icefall, "--s3-tokenizer-name", folder / "flow/semantic_tokenizer")

    with pytest.raises(UserError, match="--s3-tokenizer-name has the tokens of speech_tokenizer_v1 "):
        load(*icefall, "--s3-tokenizer-name", "speech_tokenizer_v1")

    flow = read_bundle(folder / "flow")
    flow.blueprint.config["semantic_tokens"]["digest"] = "another"
    write_bundle(tmp_path / "flow", flow)
    with pytest.raises(UserError, match="weights another"):
        load("--llm-model-name-or-path", folder / "export/llm", "--flow-matching-model-path", tmp_path / "flow")
    for outer, inner in ((folder, "export"), (folder / "export", "export/llm")):
        with pytest.raises(UserError, match=f"use {folder / inner}$"):
            load("--model", folder / "export", "--llm-model-name-or-path", outer)
    with pytest.raises(UserError, match="a speech LM alone"):
        tts_core.load(folder / "export/llm")


def test_threads_can_load_at_once(folder):
    def speak(_=None):
        voice = tts_core.load(folder / "export", device="cpu", vocoder="griffin-lim")
        return voice.synthesize("abc", num_steps=1, max_new_tokens=4, top_k=1).arrays["tokens"].tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(speak, range(8))) == [speak()] * 8
