"""The LM that a run starts from: a pretrained one extended by the speech tokens, or a new small one."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import torch
from lhotse.cut import Cut

from tts_core.base.errors import UserError, require
from tts_core.checkpoint.weights import store_tied_once
from tts_core.data.manifests import transcript
from tts_core.models.speech_lm.chat import ASSISTANT, USER, Chat, speech_token
from tts_core.pretrained.speech_lm import add_speech_tokens, id_count, read_causal_lm, spec_of
from tts_core.runtime.transformers_models import quiet
from tts_core.semantic.cuts import tokenizer_of
from tts_core.semantic.token_spec import TokenSpec
from tts_core.specs.speech_lm import MAX_CHUNK_BYTES, LmSpec
from tts_core.tasks.speech_lm.config import LmConfig, LmTaskConfig
from tts_core.text.tokenizer import Tokenizer as TextTokenizer
from tts_core.text.tokenizer import normalize
from tts_core.text.vocabulary import to_symbol

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_NEW_CONTEXT = 4096

log = logging.getLogger(__name__)


def build_lm(flags: LmTaskConfig, cuts: Sequence[Cut]) -> tuple[Any, LmSpec]:
    tokens, _ = tokenizer_of(cuts[0])
    torch.manual_seed(flags.train.seed)
    name = flags.model.llm_model_name_or_path
    network, spec = _extended(name, flags.model, tokens) if name else _new(flags, tokens)
    if flags.model.spell_out:
        spec = replace(spec, text=replace(spec.text, spell_out=flags.model.spell_out))
    if flags.model.reads_prompt is not None:
        spec = replace(spec, reads_prompt=flags.model.reads_prompt)
    if flags.model.default_temperature:
        spec = replace(spec, temperature=flags.model.default_temperature)
    if flags.model.checkpoint_activations:
        with quiet():  # its replacement is not in every supported release of transformers
            network.gradient_checkpointing_enable({"use_reentrant": False})
    longest = max(len(normalize(transcript(cut), spec.text).encode()) for cut in cuts)
    return network, replace(spec, chunk_bytes=min(longest, MAX_CHUNK_BYTES))


def _extended(name: str, config: LmConfig, tokens: TokenSpec) -> tuple[Any, LmSpec]:
    network, tokenizer = read_causal_lm(name, tokens, torch.float32, config.tokenizer_dir)
    if tokenizer.token_to_id(first := speech_token(0)) is None:
        add_speech_tokens(tokenizer, tokens)
        log.info("%s gains %d speech tokens, from id %d", name, tokens.vocab_size, tokenizer.token_to_id(first))
    if id_count(tokenizer) > network.get_input_embeddings().num_embeddings:
        with quiet():
            network.resize_token_embeddings(id_count(tokenizer))  # the new rows start at the mean of the old
    # Drop a chat model's repetition penalty: it is meant for prose, and speech tokens repeat all the time.
    return network, replace(spec_of(network, Chat(tokenizer), tokens, name), repetition_penalty=1.0)


def _new(flags: LmTaskConfig, tokens: TokenSpec) -> tuple[Any, LmSpec]:
    transformers, config = require("transformers", "llm"), flags.model
    text_tokenizer = TextTokenizer.load(path := flags.data.tokens_path(config.tokens))
    if text_tokenizer.config.frontend not in ("sentencepiece", "espeak"):
        raise UserError(
            f"{path} is no SentencePiece vocabulary, nor one of phonemes, as an LM from scratch needs: give --tokens "
            "from tts-core vocabulary --frontend sentencepiece or espeak, or start from --llm-model-name-or-path"
        )
    tokenizer = _chat_tokenizer(text_tokenizer)
    add_speech_tokens(tokenizer, tokens)
    chat = Chat(tokenizer)
    network = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(
            vocab_size=id_count(tokenizer),
            hidden_size=config.decoder_dim,
            intermediate_size=3 * config.decoder_dim,
            num_hidden_layers=config.num_decoder_layers,
            num_attention_heads=config.nhead,
            max_position_embeddings=_NEW_CONTEXT,
            attention_bias=True,
            tie_word_embeddings=True,
            bos_token_id=None,
            eos_token_id=chat.end_id,
        )
    )
    return store_tied_once(network), replace(spec_of(network, chat, tokens, path), text=text_tokenizer.config)


def _chat_tokenizer(ours: TextTokenizer) -> "Tokenizer":
    """Converts a vocabulary of subwords or of phonemes to a tokenizer that transformers can load.

    The fixed phrases of the chat template become one token each.
    """
    tokenizers = require("tokenizers", "llm")
    if ours.sentencepiece_model:
        model = require("sentencepiece", "llm").SentencePieceProcessor(model_proto=ours.sentencepiece_model)
        pieces = [(model.id_to_piece(index), model.get_score(index)) for index in range(len(model))]
        unknown = model.unk_id()
    else:
        pieces, unknown = [(each, 0.0) for each in ("<unk>", *sorted(map(to_symbol, ours.vocabulary.heard)))], 0
    tokenizer = tokenizers.Tokenizer(tokenizers.models.Unigram(pieces, unknown))
    tokenizer.pre_tokenizer, tokenizer.decoder = tokenizers.pre_tokenizers.Metaspace(), tokenizers.decoders.Metaspace()
    tokenizer.add_special_tokens([pieces[unknown][0]])
    tokenizer.add_tokens([USER, ASSISTANT, "\n"])
    return tokenizer
