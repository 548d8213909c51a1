"""Batched generation of semantic tokens with any causal LM of transformers."""

import inspect
import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Generator, Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from tts_core.base.errors import UserError
from tts_core.models.speech_lm.chat import Chat
from tts_core.models.speech_lm.config import LmSampling
from tts_core.models.speech_lm.sampling import sample_tokens
from tts_core.runtime.compiling import CompiledBlocks, bucket

_GPU_STEPS_BETWEEN_CHECKS = 8  # checking for finished rows synchronises with the GPU


class Generated(NamedTuple):
    tokens: Tensor
    """Semantic tokens, [tokens]."""
    ended: bool
    """Whether the LM generated its end token, rather than reached the length limit."""


def context_length(network: Any) -> float:
    return getattr(network.config, "max_position_embeddings", None) or math.inf


def cache_argument(network: Any) -> str:
    """Returns the name of the network's KV cache argument, which transformers is renaming.

    A network with neither name would silently ignore the cache, and lose all earlier tokens.
    """
    for name in ("cache", "past_key_values"):
        if name in inspect.signature(network.forward).parameters:
            return name
    raise UserError(f"{type(network).__name__} takes no cache of transformers, which speaking needs: use another LM")


@dataclass
class _Rows:
    """The decoding state of the requests that are still in the batch.

    A "choice" is an index into the reduced output head: a semantic token, or the end token, which comes last.
    """

    number: Tensor
    limit: Tensor
    """The most tokens that each row may generate."""
    last_position: Tensor
    mask: Tensor
    """The attention mask, [rows, cache positions], which is false only at the left padding."""
    seen: Tensor
    """Which choices have occurred already, for the repetition penalty, [rows, choices]."""
    draws: Tensor
    """Uniform random numbers for sampling, [rows, steps]."""
    done: Tensor

    def select(self, index: Tensor) -> "_Rows":
        return _Rows(*(getattr(self, field.name)[index] for field in fields(self)))


class _Step(nn.Module):
    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network, self._cache_name = network, cache_argument(network)

    def forward(
        self, ids: Tensor, positions: Tensor, mask: Tensor, cache: Any, seen: Tensor, draws: Tensor, config: LmSampling
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Returns each row's sampled choice, whether its logits were finite, and the logits."""
        inputs = {"input_ids": ids, "position_ids": positions, "attention_mask": mask, self._cache_name: cache}
        logits = self.network(**inputs, use_cache=True).logits[:, -1]
        return sample_tokens(logits, seen, draws, config), logits.isfinite().all(dim=1), logits


class Decoder:
    """Generates with `network`, whose output head it reduces in place to the speech tokens and the end token.

    At first the KV cache grows, and finished rows leave the batch. Once `compile_after` steps have been made, later
    batches get a static cache, so that every step has the same shapes and addresses. The step is then compiled, as
    one CUDA graph on a GPU.
    """

    def __init__(self, network: Any, chat: Chat, compile_after: float = math.inf) -> None:
        self._network, self._device = network.eval().requires_grad_(False), network.device
        self._ids = torch.tensor([*chat.speech_ids, chat.end_id], device=self._device)
        self._end = len(chat.speech_ids)
        network.set_output_embeddings(_reduced_head(network.get_output_embeddings(), self._ids))
        self._step, self._steps_to_compiling, self._is_static = _Step(network), compile_after, False
        self._eager_step, self._lock = self._step.forward, threading.Lock()
        self._check_period = 1 if self._device.type == "cpu" else _GPU_STEPS_BETWEEN_CHECKS
        self._static: Any = None
        self._static_shape = (0, 0)

    @torch.no_grad()
    def generate(
        self, prompts: Sequence[Sequence[int]], generators: Sequence[Generator], config: LmSampling
    ) -> list[Generated]:
        """Continues each of `prompts`, given as the LM's ids. Each is sampled only with its own CPU generator."""
        with self._lock:  # all batches share the static cache
            if self._steps_to_compiling <= 0:
                self._make_static()
            return self._generate(prompts, generators, config)

    def _make_static(self) -> None:
        CompiledBlocks([self._step], dynamic=False, check_outputs=True, cuda_graphs=self._device.type == "cuda")
        self._steps_to_compiling, self._is_static = math.inf, True

    def _generate(
        self, prompts: Sequence[Sequence[int]], generators: Sequence[Generator], config: LmSampling
    ) -> list[Generated]:
        limits = [self._limit(prompt, config) for prompt in prompts]
        draws = [torch.rand(limit, generator=each) for limit, each in zip(limits, generators, strict=True)]
        ids, rows, cache = self._start(prompts, draws)
        choices = torch.full((len(ids), max(limits)), self._end, device=self._device)
        positions, width = (rows.mask[:, : ids.shape[1]].cumsum(dim=1) - 1).clamp(min=0), ids.shape[1]
        for step in range(max(limits)):
            mask = rows.mask if self._is_static else rows.mask[:, : width + step]
            run = self._step if step else self._eager_step  # the prefill is never compiled
            self._steps_to_compiling -= 1
            draw = rows.draws[:, step].contiguous()
            choice, is_finite, _ = run(ids, positions, mask, cache, rows.seen, draw, config)
            choices[rows.number, step] = choice.where(is_finite, -1).masked_fill(rows.done, self._end)
            rows.seen.scatter_(1, choice[:, None], True)
            rows.done |= (choice == self._end) | ~is_finite | (rows.limit <= step + 1)
            # A finished row stays in the batch for a while, and must not run past the position embeddings.
            ids, positions = self._ids[choice][:, None], (positions[:, -1:] + 1).minimum(rows.last_position[:, None])
            if (step + 1) % self._check_period == 0:
                unfinished = (~rows.done).nonzero()[:, 0]
                if not len(unfinished):
                    break
                if len(unfinished) < len(ids) and not self._is_static:
                    ids, positions, rows = ids[unfinished], positions[unfinished], rows.select(unfinished)
                    cache.reorder_cache(unfinished)
        if (choices < 0).any():
            raise UserError("the LM gave NaN or infinite scores: try --dtype float32, or an earlier checkpoint")
        written = [row[row != self._end] for row in choices[: len(prompts)].cpu()]
        return [Generated(tokens, len(tokens) < limit) for tokens, limit in zip(written, limits, strict=True)]

    def _limit(self, prompt: Sequence[int], config: LmSampling) -> int:
        context = context_length(self._network)
        if len(prompt) >= context:
            raise UserError(
                f"the prompt and text take {len(prompt)} of the LM's {context} tokens: use a shorter prompt"
            )
        return int(min(config.max_new_tokens, context - len(prompt)))

    def _start(self, prompts: Sequence[Sequence[int]], draws: list[Tensor]) -> tuple[Tensor, _Rows, Any]:
        """Returns the left-padded prompts [rows, ids], the rows' decoding state, and an empty KV cache."""
        ids = pad_sequence([torch.tensor(each) for each in prompts], True, -1, "left").to(self._device)
        cache, num_rows, cache_length = self._cache(len(ids), ids.shape[1] + max(map(len, draws)))
        number = torch.arange(num_rows, device=self._device)
        source = number.clamp(max=len(ids) - 1)  # a static batch is filled with copies, which count as done
        ids, limit = ids[source], torch.tensor([len(each) for each in draws], device=self._device)[source]
        rows = _Rows(
            number=number,
            limit=limit,
            last_position=(ids >= 0).sum(dim=1) + limit - 1,
            mask=F.pad(ids >= 0, (0, cache_length - ids.shape[1]), value=True),
            seen=torch.stack([torch.isin(self._ids, row) for row in ids]),
            draws=pad_sequence(draws, batch_first=True).to(self._device)[source],
            done=number != source,
        )
        return ids.clamp(min=0), rows, cache

    def _cache(self, num_rows: int, cache_length: int) -> tuple[Any, int, int]:
        """Returns an empty KV cache with its numbers of rows and positions, which may be larger than requested.

        A static cache is reused while batches fit in it, to avoid recompiling.
        """
        from transformers import DynamicCache, StaticCache

        if not self._is_static:
            return DynamicCache(config=self._network.config), num_rows, cache_length
        shape = max(num_rows, self._static_shape[0]), max(bucket(cache_length, per_octave=4), self._static_shape[1])
        if shape == self._static_shape:
            self._static.reset()
        else:
            self._static, self._static_shape = StaticCache(self._network.config, max_cache_len=shape[1]), shape
        return self._static, *shape


def _reduced_head(head: nn.Linear, rows: Tensor) -> nn.Linear:
    cut = nn.Linear(head.in_features, len(rows), bias=head.bias is not None, device="meta")
    cut.load_state_dict({name: weight[rows] for name, weight in head.state_dict().items()}, assign=True)
    return cut.requires_grad_(False)
