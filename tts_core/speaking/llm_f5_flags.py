"""The flags of an llm_f5 recipe's infer_dist.py: those of tts-core synthesize, and icefall's for separate parts."""

import logging
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TYPE_CHECKING

from tts_core.base.errors import UserError
from tts_core.base.flags import check_at_least
from tts_core.models.f5.architecture import F5Architecture
from tts_core.pretrained.config import Hints
from tts_core.semantic.token_spec import COSYVOICE2, S3_TOKENS
from tts_core.speaking.flags import InferFlags

if TYPE_CHECKING:
    import torch

    from tts_core.checkpoint.bundle import Bundle
    from tts_core.infer.request import Request
    from tts_core.runtime.distributed import World
    from tts_core.speaking.pipeline import Pipeline

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class LlmF5InferFlags(InferFlags):
    """Synthesize with a speech LM and a flow model. A component given by its own flag replaces the one in --model."""

    llm_model_name_or_path: str | None = None
    """The speech LM: a tts-core export or icefall's model folder, by path or hub name."""
    tokenizer_dir: str | None = None
    """The LM's tokenizer, if that is not in the LM's folder."""
    flow_matching_model_path: str | None = None
    """The flow model, an F5 that reads semantic tokens: a bundle, or a checkpoint of tts-core or icefall."""
    vocoder_dir: str | None = None
    """icefall's name for --vocoder."""
    s3_tokenizer_name: str | None = None
    """The semantic tokenizer for prompts: an S3Tokenizer's name or file, or a bundle. By default, the flow model's."""
    decoder_dim: int | None = None
    """The flow model's width. Like --nhead and --num-decoder-layers, it is only checked against the weights."""
    nhead: int | None = None
    num_decoder_layers: int | None = None
    use_cosyvoice_semantic_token: bool = True
    """Accepted for compatibility with icefall. It must be True."""
    split_name: str | None = None
    """Instead of --input, speak this split of --dataset: wenetspeech4tts, test_zh, test_en or test_hard."""
    dataset: str = "yuekai/seed_tts_cosy2"
    """The dataset for --split-name: a hub name, or a local copy."""
    num_workers: int = 4
    """The number of threads that unpack the prompts of a split."""
    prefetch: int = 5
    """The number of rows of the split that are read ahead for each thread."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_at_least(self, 0, "num_workers", "prefetch")
        if not self.use_cosyvoice_semantic_token:
            raise UserError("this pipeline always speaks semantic tokens: for an F5 of text, use tts-core synthesize")
        if self.tokenizer_dir and not self.llm_model_name_or_path:
            raise UserError("--tokenizer-dir needs --llm-model-name-or-path: a bundle has its own tokenizer")
        if self.vocoder_dir and self.speak.vocoder:
            raise UserError("give either --vocoder-dir or --vocoder")

    def synthesizer(self, device: "torch.device") -> "Pipeline":
        from tts_core.checkpoint.bundle import read_bundle
        from tts_core.pretrained.speech_lm import read_speech_lm
        from tts_core.semantic.bundles import read_tokenizer
        from tts_core.speaking.pipeline import Pipeline
        from tts_core.specs.f5 import TokenF5Spec
        from tts_core.specs.llm_f5 import flow_of, lm_of
        from tts_core.synthesizers.llm_f5 import LlmF5Synthesizer

        whole = cache(partial(read_bundle, self.model))  # read only if a part is not named
        flow = self._flow(self.flow_matching_model_path) if self.flow_matching_model_path else flow_of(whole())
        spec = TokenF5Spec.of(flow)
        self._check_sizes(spec.arch, flow.source)
        if self.s3_tokenizer_name in S3_TOKENS:  # the flow model fetches it, if a prompt comes without tokens
            spec.tokens.check_same(S3_TOKENS[self.s3_tokenizer_name], "--s3-tokenizer-name")
            if isinstance(spec.tokenizer, str):  # perhaps a path on the machine that trained it
                flow = replace(flow, blueprint=replace(spec, tokenizer=self.s3_tokenizer_name).blueprint())
        elif self.s3_tokenizer_name:
            flow = replace(flow, blueprint=spec.with_tokenizer(read_tokenizer(self.s3_tokenizer_name)).blueprint())
        name = self.llm_model_name_or_path
        lm = read_speech_lm(name, spec.tokens, self.tokenizer_dir) if name else lm_of(whole())
        config = replace(self.speak, vocoder=self.vocoder_dir or self.speak.vocoder)
        digest = "" if self.output else lm.digest() + flow.digest()
        return Pipeline(LlmF5Synthesizer.of_parts(lm, flow, config, device), config, digest)

    def job(self, world: "World") -> "tuple[Pipeline, list[Request]]":
        from tts_core.infer.seed_tts_cosy2 import read_split
        from tts_core.synthesizers.llm_f5 import LlmF5Synthesizer

        if self.split_name is None:
            return super().job(world)
        if self.output_dir is None:
            raise UserError("--split-name needs --output-dir")
        prompt_dir, requests = self.output_dir / ".prompts", []
        with world.together():
            if world.is_main:
                requests = read_split(self.dataset, self.split_name, prompt_dir, self.num_workers, self.prefetch)
        requests = world.gather(requests)[0]
        with world.together():
            pipeline = self.pipeline(world.device)
        assert isinstance(pipeline.model, LlmF5Synthesizer)
        if (name := pipeline.model.flow.spec.tokens.name) != COSYVOICE2.name:
            log.info("The split's prompt tokens are not those of %s: making them anew", name)
            requests = [replace(request, prompt_tokens=None) for request in requests]
        return pipeline, requests

    def _flow(self, name: str) -> "Bundle":
        from tts_core.checkpoint.bundle import Bundle
        from tts_core.pretrained.f5.read import read_pretrained

        pretrained = read_pretrained(name, Hints())
        return Bundle(pretrained.spec.blueprint(), pretrained.weights, name)

    def _check_sizes(self, arch: F5Architecture, source: str) -> None:
        for flag, found in (("decoder_dim", arch.dim), ("nhead", arch.heads), ("num_decoder_layers", arch.depth)):
            if getattr(self, flag) not in (None, found):
                raise UserError(
                    f"--{flag.replace('_', '-')} is {getattr(self, flag)}, but {source} has {found}: "
                    "leave the flag out, or name another model"
                )
