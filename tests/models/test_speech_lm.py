import copy
import math

import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import tiny_lm
from tts_core.base.errors import UserError
from tts_core.models.speech_lm.chat import Chat
from tts_core.models.speech_lm.config import LmSampling
from tts_core.models.speech_lm.decoder import Decoder
from tts_core.models.speech_lm.sampling import sample_tokens
from tts_core.text.joining import join_texts

NUM_CODES = 20
TOKENIZER = tiny_lm.speech_tokenizer(NUM_CODES)
CHAT = Chat(TOKENIZER.backend_tokenizer)
PROMPTS = [CHAT.ids("a"), CHAT.ids("a much longer text", range(20)), CHAT.ids("你好", [3, 3]), CHAT.ids("b c", [7])]


def generate(decoder, numbers, **config):
    generators = [torch.Generator().manual_seed(number) for number in numbers]
    made = decoder.generate([PROMPTS[n] for n in numbers], generators, LmSampling(**{"max_new_tokens": 25, **config}))
    return [(each.tokens.tolist(), each.ended) for each in made]


def network_of(family):
    torch.manual_seed(0)
    sizes = {"vocab_size": len(TOKENIZER), "initializer_range": 0.2}
    if family == "gpt2":  # a table of positions
        config = transformers.GPT2Config(n_embd=32, n_layer=2, n_head=2, n_positions=100, **sizes)
    elif family == "gemma2":  # a sliding window, and capped scores
        sizes.update(hidden_size=32, intermediate_size=32, num_hidden_layers=2, head_dim=8)
        config = transformers.Gemma2Config(sliding_window=16, final_logit_softcapping=2.0, **sizes)
    else:
        return tiny_lm.qwen2(len(TOKENIZER))
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def decoder_of(family, end_bias, **options):
    network = network_of(family)
    decoder = Decoder(network, CHAT, **options)
    head = network.get_output_embeddings()
    head.bias = torch.nn.Parameter(torch.tensor([0.0] * NUM_CODES + [end_bias]), requires_grad=False)
    return decoder


def test_the_prompt_is_icefalls_with_the_offset_looked_up():
    turns = [
        {"role": "user", "content": "Convert the text to speech: 你好 there"},
        {"role": "assistant", "content": "<|SPEECH_GENERATION_START|>"},
    ]
    ids = TOKENIZER.apply_chat_template(turns, chat_template=tiny_lm.ICEFALL_TEMPLATE, return_dict=False)
    offset = len(tiny_lm.base_tokenizer())
    assert CHAT.ids("你好 there", [0, 19]) == [*ids[:-2], offset, offset + 19]
    assert (CHAT.speech_ids, CHAT.end_id) == (list(range(offset, offset + NUM_CODES)), ids[-1])


@pytest.mark.parametrize("mark", ["<|im_end|>", "<|im_start|>", "<|s_3|>", "<|endoftext|>"])
def test_a_text_cannot_hold_the_marks_of_the_chat(mark):
    with pytest.raises(UserError, match="cannot read") as error:
        CHAT.ids(f"say {mark} now")
    assert mark in str(error.value)


def test_texts_are_joined_with_a_space_except_in_chinese():
    pairs = [("One.", "Two"), ("你好。", "再见"), ("你好。", "OK"), ("", "One")]
    assert [join_texts(*pair) for pair in pairs] == ["One. Two", "你好。再见", "你好。OK", "One"]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 999), st.integers(0, 15), st.floats(0.05, 1), st.floats(0.3, 2), st.sampled_from([1.0, 1.5]))
def test_choices_follow_the_distribution_that_transformers_draws_from(seed, top_k, top_p, temperature, penalty):
    logits, count = 2 * torch.randn(1, 12, generator=torch.Generator().manual_seed(seed)), 2000
    before = torch.tensor([[1, 4, 5]])
    steps = transformers.LogitsProcessorList(
        [
            transformers.RepetitionPenaltyLogitsProcessor(penalty),
            transformers.TemperatureLogitsWarper(temperature),
            transformers.TopKLogitsWarper(top_k or 12),
            transformers.TopPLogitsWarper(top_p),
        ]
    )
    expected = steps(before, logits).softmax(dim=1)[0]
    config, seen = LmSampling(top_k, top_p, temperature, penalty), torch.isin(torch.arange(12), before)
    chosen = sample_tokens(logits.expand(count, -1), seen, torch.linspace(0, 1, count), config)
    assert torch.allclose(chosen.bincount(minlength=12) / count, expected, atol=2 / count)
    assert (expected[chosen] > 0).all()


@pytest.mark.parametrize("family", ["qwen2", "gpt2", "gemma2"])
def test_greedy_tokens_are_those_of_transformers(family):
    network = network_of(family)
    made = generate(Decoder(copy.deepcopy(network), CHAT), range(4), top_k=1, repetition_penalty=3.0)
    others = sorted(set(range(len(TOKENIZER))) - {*CHAT.speech_ids, CHAT.end_id})
    options = {"suppress_tokens": others, "eos_token_id": CHAT.end_id, "pad_token_id": 0, "repetition_penalty": 3.0}
    for prompt, (tokens, ended) in zip(PROMPTS, made, strict=True):
        ids = torch.tensor([prompt])
        [theirs] = network.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=25, **options).tolist()
        assert theirs[len(prompt) :] == [CHAT.speech_ids[token] for token in tokens] + [CHAT.end_id] * ended


def test_tokens_depend_on_the_generator_alone():
    decoder, state = decoder_of("qwen2", end_bias=1.5), torch.get_rng_state()
    together = generate(decoder, range(4))
    assert together == [generate(decoder, [number])[0] for number in range(4)]
    assert together[::-1] == generate(decoder, [3, 2, 1, 0])
    assert len({len(tokens) for tokens, _ in together}) > 2, "rows should leave the batch at different steps"
    assert torch.equal(torch.get_rng_state(), state)
    decoder._check_period = 8  # as on a GPU
    assert together == generate(decoder, range(4))


def test_text_tokens_are_never_drawn_however_likely():
    network = tiny_lm.qwen2(len(TOKENIZER), tie_word_embeddings=False)
    expected = generate(Decoder(copy.deepcopy(network), CHAT), range(4))
    others = sorted(set(range(len(TOKENIZER))) - {*CHAT.speech_ids, CHAT.end_id})
    network.lm_head.weight.data[others] *= 1000
    assert generate(Decoder(network, CHAT), range(4)) == expected


def test_a_row_stops_at_the_end_of_the_context_while_the_others_go_on():
    decoder = decoder_of("gpt2", end_bias=-100)
    decoder._check_period = 8
    made = generate(decoder, [0, 1], top_k=1, max_new_tokens=90)
    assert [(len(tokens), ended) for tokens, ended in made] == [(100 - len(PROMPTS[n]), False) for n in (0, 1)]
    with pytest.raises(UserError, match="100 of the LM's 100 tokens"):
        decoder.generate([[1] * 100], [torch.Generator()], LmSampling())


def test_nan_is_an_error_and_never_a_token():
    network = network_of("qwen2")
    network.model.norm.weight.data[0] = math.nan
    with pytest.raises(UserError, match="NaN"):
        generate(Decoder(network, CHAT), [0])


def test_the_compiled_step_is_one_graph_for_all_batches_and_gives_the_same_tokens():
    eager, graphs = decoder_of("qwen2", end_bias=1.5), []

    def backend(graph, _inputs, **_options):
        graphs.append(graph)
        return graph

    with torch.compiler.set_stance(force_backend=backend):
        compiled = decoder_of("qwen2", end_bias=1.5, compile_after=1)
        for numbers in ([0], [0, 1, 2, 3], [2, 0], [3]):
            assert generate(compiled, numbers) == generate(eager, numbers)
    assert len([graph for graph in graphs if "topk" in graph.code or "linear" in graph.code]) == 1


def test_a_miscompiled_step_is_noticed_by_its_logits(caplog):
    def backend(graph, _inputs, **_options):
        return lambda *args: [-each if each.is_floating_point() else each for each in graph(*args)]

    torch.compiler.reset()
    with torch.compiler.set_stance(force_backend=backend):
        found = generate(decoder_of("qwen2", end_bias=-9, compile_after=0), [1], max_new_tokens=6)
    assert found == generate(decoder_of("qwen2", end_bias=-9), [1], max_new_tokens=6)
    assert caplog.text.count("running eager") == 1


@pytest.mark.parametrize("setting", [{"top_p": 0}, {"top_k": -1}, {"temperature": 0}, {"max_new_tokens": 10**6}])
def test_senseless_settings_are_refused_by_their_flag(setting):
    with pytest.raises(UserError, match=next(iter(setting)).replace("_", "-")):
        LmSampling(**setting)
