import json
import random
from dataclasses import replace

import pytest
import safetensors.torch
import torch
import transformers
from lhotse import MonoCut, SupervisionSegment

from tests import tiny_lm
from tests.tones import command
from tts_core.base.errors import UserError
from tts_core.checkpoint.bundle import Bundle, read_bundle
from tts_core.checkpoint.store import load_checkpoint
from tts_core.data.manifests import write_cuts
from tts_core.models.speech_lm.config import LmSampling
from tts_core.models.speech_lm.decoder import Decoder
from tts_core.pretrained.speech_lm import load_network, read_speech_lm
from tts_core.semantic.token_spec import COSYVOICE2
from tts_core.specs.speech_lm import LmSpec
from tts_core.tasks.speech_lm.words import SpeechSegment, WordAligner, spliced

WORDS = {"red": [11, 12, 13], "green": [6560, 0, 21], "blue": [31, 32, 33]}
FEW = replace(COSYVOICE2, name="few", vocab_size=20)


def make_cut(name, words, speaker=None):
    """As icefall's recipe leaves it. The LM needs no audio."""
    tokens = [token for word in words for token in WORDS.get(word.lower(), [1, 2, 3])]
    duration, custom = len(tokens) / 25, {"speech_tokens": " ".join(map(str, tokens))}
    supervision = SupervisionSegment(name, name, 0, duration, text=" ".join(words), speaker=speaker, custom=custom)
    return MonoCut(name, 0, duration, 0, [supervision])


@pytest.fixture(scope="module")
def manifests(tmp_path_factory):
    data, rng = tmp_path_factory.mktemp("data"), random.Random(0)
    cuts = [make_cut(f"u{n}", rng.choices(list(WORDS), k=3), "ab"[n % 2]) for n in range(64)]
    for split, share in (("train", cuts[4:]), ("valid", cuts[:4])):
        write_cuts(data / f"tokens/cuts_{split}.jsonl.gz", share)
    options = ("--output-dir", data / "lang", "--frontend", "sentencepiece", "--lowercase", True)
    command("vocabulary", data / "tokens/cuts_train.jsonl.gz", *options)
    return data / "tokens"


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return tiny_lm.save_base(tmp_path_factory.mktemp("base"))


def greedy(bundle, text):
    spec = LmSpec.of(bundle)
    decoder = Decoder(load_network(bundle, spec, torch.float32), spec.chat)
    [made] = decoder.generate([spec.chat.ids(text)], [torch.Generator()], LmSampling(top_k=1, max_new_tokens=20))
    return made.tokens.tolist(), made.ended


def test_an_lm_from_scratch_learns_and_says_the_same_in_plain_transformers(manifests, tmp_path):
    aids = ("--guidance-weight", 1, "--spliced-share", 0.5)
    tiny_lm.train(manifests, tmp_path, "--max-steps", 120, "--optimizer", "muon", "--base-lr", 0.02, *aids)
    command("export", "--exp-dir", tmp_path)
    export, tokens = tmp_path / "export", [*WORDS["blue"], *WORDS["green"], *WORDS["red"]]
    assert greedy(read_bundle(export), "blue green red") == (tokens, True)
    assert LmSpec.of(read_speech_lm(export, COSYVOICE2)).text.lowercase
    with pytest.raises(UserError, match="cannot read 'ж' as text"):
        greedy(read_bundle(export), "red ж")

    tokenizer = transformers.AutoTokenizer.from_pretrained(export)
    turns = [{"role": "user", "content": "Convert the text to speech: blue green red"}]
    inputs = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_tensors="pt")
    [ids] = transformers.AutoModelForCausalLM.from_pretrained(export).generate(**inputs, top_k=1)
    said = tokenizer.convert_ids_to_tokens(ids[inputs["input_ids"].shape[1] :])
    assert said == [*(f"<|s_{token}|>" for token in tokens), "<|im_end|>"]


def test_the_loss_is_that_of_transformers_on_the_speech_turn_and_no_other_logits_are_computed(manifests, base):
    task = tiny_lm.task(manifests, "--llm-model-name-or-path", base)
    network, offset = task.roles["model"].module, len(tiny_lm.base_tokenizer())
    batch, shapes = task.collate([make_cut("a", ["red"]), make_cut("b", ["assistant", "green"])]), []
    with network.lm_head.register_forward_hook(lambda *call: shapes.append(call[2].shape[:2])):
        [loss] = task.losses({"model": network}, batch, 0)
    labels = batch.ids.masked_fill(batch.ids < offset, -100)
    for row in labels:
        row[(row >= 0).nonzero().max() + 1] = tiny_lm.base_tokenizer().convert_tokens_to_ids("<|im_end|>")
    assert labels[0][labels[0] >= offset].tolist() == [offset + token for token in WORDS["red"]]
    assert torch.allclose(loss.value, network(input_ids=batch.ids, labels=labels).loss)
    assert shapes == [(1, 3 + 1 + 6 + 1)]


@pytest.mark.parametrize("tied", [True, False])
def test_the_head_survives_resuming_averaging_and_export(manifests, tmp_path, tied):
    name = tiny_lm.save_base(tmp_path / "base", tie_word_embeddings=tied)
    options = ("--llm-model-name-or-path", name, "--save-every-n", 2, "--average-period", 1, "--decay", "none")
    whole = tiny_lm.train(manifests, tmp_path / "whole", *options, "--max-steps", 4).roles["model"].module
    tiny_lm.train(manifests, tmp_path, *options, "--max-steps", 2, "--checkpoint-activations", True)
    resumed = tiny_lm.train(manifests, tmp_path, *options, "--max-steps", 4).roles["model"].module
    assert torch.allclose(resumed.lm_head.weight, whole.lm_head.weight, atol=1e-6)

    command("average", "--exp-dir", tmp_path, "--iter", 4, "--avg", 1)
    command("export", "--checkpoint", tmp_path / "checkpoint-4-avg-1.pt")
    averaged = load_checkpoint(tmp_path / "checkpoint-4-avg-1.pt")["model"]
    assert ("lm_head.weight" in averaged) != tied
    loaded = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "export")
    assert (loaded.lm_head.weight is loaded.model.embed_tokens.weight) == tied
    assert torch.equal(loaded.lm_head.weight, averaged["model.embed_tokens.weight" if tied else "lm_head.weight"])
    assert not torch.equal(loaded.lm_head.weight, resumed.lm_head.weight)
    chat, tokenizer = LmSpec.of(read_bundle(tmp_path / "export")).chat, transformers.AutoTokenizer
    turns = [{"role": "user", "content": "Convert the text to speech: red"}]
    theirs = tokenizer.from_pretrained(tmp_path / "export").apply_chat_template(turns, add_generation_prompt=True)
    assert theirs["input_ids"] == chat.ids("red")


def test_pairs_join_cuts_of_one_speaker_as_a_prompt_and_its_target(manifests):
    collate = tiny_lm.task(manifests, "--paired-share", 1).collate
    speakers = {"red": "a", "green": "b", "blue": "a"}
    cuts = [make_cut(word, [word.upper()], speaker) for word, speaker in speakers.items()]
    batch, chat = collate([*cuts, make_cut("x", ["red"]), make_cut("y", ["red"])]), collate.spec.chat
    assert batch.ids[0].tolist() == [*chat.ids("red blue", WORDS["red"] + WORDS["blue"]), chat.end_id]
    assert len(batch.ids) == 4
    with pytest.raises(UserError, match=r"cut red takes .* --filter-max-duration"):
        replace(collate, context_length=12)(cuts)


def test_words_are_timed_by_counting_and_spliced_with_their_own_tokens():
    rng, sounds = random.Random(0), {"a": [0, 1, 2], "b": [3, 4, 5], "c": [6, 1, 7]}
    truth = [
        [(word, [s for s in sounds[word] for _ in range(rng.randint(1, 3))]) for word in rng.choices("abc", k=count)]
        for count in [1, 2, 3, 4] * 10
    ]
    wholes = [
        SpeechSegment(" ".join(w for w, _ in own), torch.tensor([t for _, ts in own for t in ts])) for own in truth
    ]

    def plain(utterances):
        return [[(piece.text, piece.tokens.tolist()) for piece in own] for own in utterances]

    timed = WordAligner(wholes, 8)(wholes)
    assert plain(timed) == truth
    dealt = plain(spliced(timed, rng))
    assert dealt != truth and list(map(len, dealt)) == list(map(len, truth))
    for part in (slice(None), slice(1), slice(-1, None)):
        assert sorted(each for own in dealt for each in own[part]) == sorted(
            each for own in truth for each in own[part]
        )
    with pytest.raises(UserError, match="too many to time by counting"):
        WordAligner(wholes[:3], 8)
    with pytest.raises(UserError, match="'a b' has 5 tokens, and timing needs 3 a word"):
        WordAligner(wholes, 8)([SpeechSegment("a b", torch.tensor([0, 1, 3, 4, 5]))])


def test_guidance_points_at_the_word_being_spoken_and_at_the_next(manifests, base):
    for model in ("None", base):  # a word is one id of the first, and several of the second
        task = tiny_lm.task(manifests, "--guidance-weight", 1, "--llm-model-name-or-path", model)
        batch, decode = task.collate([make_cut("a", ["red", "blue"])]), task.collate.spec.chat.tokenizer.decode
        now, then = (
            [decode([each], False).strip()[:1] for each in batch.ids[0, keys].tolist()] for keys in batch.guides.T
        )
        assert ("".join(now[1:]), "".join(then)) == ("rrrbbb", "rbbb<<<")


def test_a_pretrained_lm_spells_numbers_out_and_its_bundle_says_so(manifests, base):
    task = tiny_lm.task(manifests, "--llm-model-name-or-path", base, "--spell-out", "zh")
    [ids] = task.collate([make_cut("a", ["3天"])]).ids
    assert "speech: 三天<" in task.collate.spec.chat.tokenizer.decode(ids.tolist(), False)
    assert LmSpec.of(Bundle(task.blueprint, {})).text.spell_out == "zh"


def test_an_lm_that_could_not_speak_is_refused_before_training(manifests, tmp_path):
    tiny_lm.base_tokenizer().save_pretrained(tmp_path)
    config = transformers.RwkvConfig(vocab_size=300, hidden_size=8, num_hidden_layers=2)
    transformers.RwkvForCausalLM(config).save_pretrained(tmp_path)
    with pytest.raises(UserError, match="RwkvForCausalLM takes no cache"):
        tiny_lm.task(manifests, "--llm-model-name-or-path", tmp_path)


def test_a_run_does_not_resume_with_other_heads(manifests, tmp_path):
    tiny_lm.train(manifests, tmp_path, "--max-steps", 1)
    with pytest.raises(UserError, match="num_attention_heads is 4, was 2"):
        tiny_lm.train(manifests, tmp_path, "--nhead", 4)


def test_an_lm_of_phonemes_learns_them_and_keeps_them_when_fine_tuned(manifests, tmp_path):
    command("vocabulary", manifests / "cuts_train.jsonl.gz", "--output-dir", tmp_path / "lang", "--language", "en")
    flags = ("--tokens", tmp_path / "lang/tokens.txt", "--optimizer", "muon", "--base-lr", 0.02)
    tiny_lm.train(manifests, tmp_path, *flags, "--max-steps", 120, "--guidance-weight", 1, "--spliced-share", 0.5)
    command("export", "--exp-dir", tmp_path)
    bundle = read_speech_lm(tmp_path / "export", COSYVOICE2)
    phonemes = "".join(LmSpec.of(bundle).phonemizer.tokens("blew green red"))  # it has never seen this spelling
    assert phonemes == "blˈuː ɡɹˈiːn ɹˈɛd"
    assert greedy(bundle, phonemes) == ([*WORDS["blue"], *WORDS["green"], *WORDS["red"]], True)


def test_the_recorded_temperature_holds_unless_another_is_asked_for(manifests, tmp_path):
    tiny_lm.train(manifests, tmp_path, "--default-temperature", 0.3)
    command("export", "--exp-dir", tmp_path)
    for bundle in (read_bundle(tmp_path / "export"), read_speech_lm(tmp_path / "export", COSYVOICE2)):
        assert [LmSpec.of(bundle).sampling(LmSampling(temperature=each)).temperature for each in (None, 1)] == [0.3, 1]


def test_an_lm_from_scratch_needs_a_sentencepiece_vocabulary(manifests, tmp_path):
    command("vocabulary", manifests / "cuts_train.jsonl.gz", "--output-dir", tmp_path)
    with pytest.raises(UserError, match="--frontend sentencepiece"):
        tiny_lm.task(manifests, "--tokens", tmp_path / "tokens.txt")


def test_icefalls_folder_loads_with_its_own_tokenizer_or_the_base_models(base, tmp_path):
    folder = tiny_lm.save_icefall(tmp_path, FEW.vocab_size)
    own, from_base = read_speech_lm(folder, FEW), read_speech_lm(folder, FEW, base)
    assert LmSpec.of(from_base).chat.ids("a", range(20)) == LmSpec.of(own).chat.ids("a", range(20))
    assert greedy(own, "red") == greedy(from_base, "red")
    assert LmSpec.of(own).repetition_penalty == 1.1


def test_an_lm_that_does_not_fit_is_refused(base, tmp_path):
    folder = tiny_lm.save_icefall(tmp_path, FEW.vocab_size)
    with pytest.raises(UserError, match="is no speech LM"):
        read_speech_lm(base, FEW)
    with pytest.raises(UserError, match="has 20 speech tokens, and speech_tokenizer_v2_25hz has 6561"):
        read_speech_lm(folder, COSYVOICE2)
    with pytest.raises(UserError, match="and the LM only"):
        read_speech_lm(base, FEW, folder)

    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps({**config, "num_hidden_layers": 1, "layer_types": None}))
    with pytest.raises(UserError, match=r"layers\.1\..* is not part of the model"):
        read_speech_lm(folder, FEW)
    (folder / "config.json").write_text(json.dumps(config))
    weights = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    del weights["model.norm.weight"]
    safetensors.torch.save_file(weights, folder / "model.safetensors")
    with pytest.raises(UserError, match=r"norm\.weight is missing"):
        read_speech_lm(folder, FEW)


@pytest.mark.parametrize(("flags", "sizes"), [((), {1, 2}), (("--reads-prompt", False), {2})])
def test_an_lm_that_reads_the_prompt_trains_on_pairs_by_default(manifests, flags, sizes):
    collate = tiny_lm.task(manifests, *flags).collate
    assert {len(collate([make_cut(f"{n}{side}", ["red"], "a") for side in "ab"]).ids) for n in range(20)} == sizes


@pytest.mark.parametrize("reads_prompt", [True, False])
def test_only_an_lm_that_reads_no_prompt_splices_the_words_of_different_speakers(manifests, reads_prompt):
    collate = tiny_lm.task(manifests, "--spliced-share", 1, "--paired-share", 0, "--reads-prompt", reads_prompt).collate
    batches = (collate([make_cut(f"{n}{word}", [word] * 3, word) for word in WORDS]) for n in range(5))
    texts = [collate.spec.chat.tokenizer.decode(row.tolist()) for batch in batches for row in batch.ids]
    assert any(sum(word in text for word in WORDS) > 1 for text in texts) != reads_prompt
