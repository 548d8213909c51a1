"""Decoding semantic tokens with a Qwen2.5-0.5B, against `generate` of transformers with the same sampling."""

import math
import random
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from measure import ONCE, Comparison, Figures, Repeats, Setup, Stopwatch, side_by_side
from torch import nn
from torch.nn.utils.rnn import pad_sequence

from tts_core.base.errors import require
from tts_core.models.speech_lm.chat import END, START, Chat, speech_token
from tts_core.models.speech_lm.config import LmSampling
from tts_core.models.speech_lm.decoder import Decoder

QWEN = {"hidden_size": 896, "intermediate_size": 4864, "num_attention_heads": 14, "num_key_value_heads": 2}


class Sizes(NamedTuple):
    widths: dict[str, int]
    num_layers: int
    num_text_ids: int
    num_speech_ids: int
    prompt_ids: tuple[int, int]
    sampling: LmSampling
    dtype: torch.dtype
    repeats: dict[int, Repeats]
    """The repeat counts for each batch size."""


SIZES = {
    "cuda": Sizes(
        QWEN,
        24,
        151_665,
        6561,
        (150, 250),
        LmSampling(temperature=0.8, max_new_tokens=250),
        torch.bfloat16,
        {1: Repeats(1, 3), 16: Repeats(1, 3)},
    ),
    # A sixth of the layers and of both vocabularies, so that the output head keeps its share of the work.
    "cpu": Sizes(
        QWEN,
        4,
        25_278,
        1094,
        (20, 40),
        LmSampling(temperature=0.8, max_new_tokens=20),
        torch.float32,
        {1: Repeats(1, 4), 16: Repeats(1, 2)},
    ),
    "tiny": Sizes(
        QWEN | {"hidden_size": 28, "intermediate_size": 8},
        1,
        9,
        9,
        (1, 3),
        LmSampling(temperature=0.8, max_new_tokens=9),
        torch.float32,
        {1: ONCE, 16: ONCE},
    ),
}


def compare(setup: Setup, batch_size: int) -> Comparison:
    sizes = SIZES[setup.sizes]
    # Import it now, so that it counts towards neither side's memory.
    require("transformers.models.qwen2.modeling_qwen2", "llm")
    return side_by_side("tokens/s", setup, *(partial(side, setup, sizes, batch_size) for side in (_ours, _peer)))


def _ours(setup: Setup, sizes: Sizes, batch_size: int) -> Figures:
    chat, stopwatch, network = _chat(sizes), Stopwatch(setup, sizes.repeats[batch_size]), _network(setup, sizes)
    decoder = Decoder(network, chat, compile_after=0 if setup.compile else math.inf)
    head = network.get_output_embeddings()
    # So that no row ends early.
    head.bias = nn.Parameter(head.weight.new_tensor([0] * sizes.num_speech_ids + [-1e4]), False)
    generators = [torch.Generator().manual_seed(row) for row in range(batch_size)]
    for prompts in _timed_prompts(stopwatch, sizes, batch_size):
        assert not any(each.ended for each in decoder.generate(prompts, generators, sizes.sampling))
    return stopwatch.figures


def _peer(setup: Setup, sizes: Sizes, batch_size: int) -> Figures:
    stopwatch, network, config = Stopwatch(setup, sizes.repeats[batch_size]), _network(setup, sizes), sizes.sampling
    settings = {name: getattr(config, name) for name in ("top_k", "top_p", "temperature", "max_new_tokens")}
    for prompts in _timed_prompts(stopwatch, sizes, batch_size):
        ids = pad_sequence([torch.tensor(each) for each in prompts], True, 0, "left").to(setup.device)
        written = network.generate(ids, attention_mask=(ids > 0).long(), do_sample=True, pad_token_id=0, **settings)
        assert written.cpu().shape[1] == ids.shape[1] + config.max_new_tokens
    return stopwatch.figures


def _network(setup: Setup, sizes: Sizes) -> Any:
    transformers = require("transformers", "llm")
    config = transformers.Qwen2Config(
        vocab_size=sizes.num_text_ids + sizes.num_speech_ids,
        num_hidden_layers=sizes.num_layers,
        tie_word_embeddings=True,
        **sizes.widths,
    )
    torch.manual_seed(0)
    with setup.device:
        return transformers.AutoModelForCausalLM.from_config(config, dtype=sizes.dtype).eval()


def _chat(sizes: Sizes) -> Chat:
    tokenizers = require("tokenizers", "llm")
    words = [*map(str, range(sizes.num_text_ids - 2)), START, END, *map(speech_token, range(sizes.num_speech_ids))]
    return Chat(tokenizers.Tokenizer(tokenizers.models.WordLevel({word: index for index, word in enumerate(words)})))


def _timed_prompts(stopwatch: Stopwatch, sizes: Sizes, batch_size: int) -> Iterator[list[list[int]]]:
    rng = random.Random(0)

    def batch() -> list[list[int]]:
        return [rng.choices(range(1, sizes.num_text_ids), k=rng.randint(*sizes.prompt_ids)) for _ in range(batch_size)]

    return stopwatch.over(iter(batch, None), lambda _: batch_size * sizes.sampling.max_new_tokens)
