"""Loading speech LMs with transformers, from any model folder or from a bundle."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from tts_core.base.errors import UserError, first_line, require
from tts_core.base.hub import find_folder
from tts_core.checkpoint.bundle import CONFIG, Bundle
from tts_core.checkpoint.weights import store_tied_once
from tts_core.models.speech_lm.chat import END, START, Chat, speech_token
from tts_core.models.speech_lm.config import USUAL_TEMPERATURE
from tts_core.models.speech_lm.decoder import cache_argument
from tts_core.runtime.threads import LOADING
from tts_core.runtime.transformers_models import WEIGHT_OPTIONS, load_part, model_folder, quiet
from tts_core.semantic.token_spec import TokenSpec
from tts_core.specs.llm_f5 import LM_FOLDER
from tts_core.specs.speech_lm import MAX_CHUNK_BYTES, LmSpec
from tts_core.text.tokenizer import TextConfig

if TYPE_CHECKING:
    from tokenizers import Tokenizer


def read_speech_lm(name: str | Path, tokens: TokenSpec, tokenizer_dir: str | Path | None = None) -> Bundle:
    """Reads an LM that tts-core or icefall's recipe trained on the semantic tokens `tokens`, as a bundle."""
    network, tokenizer = read_causal_lm(name, tokens, "auto", tokenizer_dir)
    num_rows = network.get_input_embeddings().num_embeddings
    # icefall's inference is given the base LM's tokenizer, without the speech tokens and one placeholder that training
    # added.
    if tokenizer.token_to_id(speech_token(0)) is None and 0 <= num_rows - id_count(tokenizer) - tokens.vocab_size <= 1:
        add_speech_tokens(tokenizer, tokens)
    tokenizer_name = f"the tokenizer of {tokenizer_dir or name}"
    if tokenizer.token_to_id(speech_token(0)) is None:
        raise UserError(
            f"{name} is no speech LM of {tokens.vocab_size} tokens: {tokenizer_name} lacks {speech_token(0)}. "
            "Train it with train_lm.py, or give the --tokenizer-dir that it was trained with"
        )
    if id_count(tokenizer) > num_rows:
        raise UserError(
            f"{tokenizer_name} has {id_count(tokenizer)} ids, and the LM only {num_rows}: check --tokenizer-dir"
        )
    return Bundle(spec_of(network, Chat(tokenizer), tokens, name).blueprint(), network.state_dict(), str(name))


def read_causal_lm(
    name: str | Path, tokens: TokenSpec, dtype: torch.dtype | str, tokenizer_dir: str | Path | None = None
) -> tuple[Any, "Tokenizer"]:
    """Loads a causal LM and its tokenizer by folder or hub name.

    An LM that records semantic tokens other than `tokens` raises a UserError.
    """
    require("transformers", "llm")
    for inner in (Path(name, "export"), Path(name, LM_FOLDER)):  # inside a training run, and inside a joined bundle
        if (inner / CONFIG).is_file() and not Path(name, "tokenizer_config.json").is_file():
            raise UserError(f"{name} is not an LM's own folder: use {inner}")
    folder = model_folder(name)
    network = _checked_network(load_part("AutoModelForCausalLM", folder, dtype=dtype, **WEIGHT_OPTIONS), name)
    cache_argument(network)  # raises for an unsupported LM now, before it is trained
    if recorded := getattr(network.config, "semantic_tokens", None):
        tokens.check_same(TokenSpec(**recorded), str(name))
    if tokenizer_dir:
        folder = find_folder(tokenizer_dir, ["*.json", "*.txt", "*.model"])
    if not any((folder / each).is_file() for each in ("tokenizer.json", "vocab.json", "tokenizer.model")):
        raise UserError(f"{tokenizer_dir or name} has no tokenizer.json: give the --tokenizer-dir of the LM")
    tokenizer = load_part("AutoTokenizer", folder).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return network, tokenizer


def add_speech_tokens(tokenizer: "Tokenizer", tokens: TokenSpec) -> None:
    """Adds the speech tokens to the tokenizer, and the chat template's start and end tokens if it lacks them."""
    tokenizer.add_special_tokens([START, END])
    tokenizer.add_tokens([speech_token(code) for code in range(tokens.vocab_size)])


def id_count(tokenizer: "Tokenizer") -> int:
    return max(tokenizer.get_vocab().values()) + 1


def spec_of(network: Any, chat: Chat, tokens: TokenSpec, source: str | Path) -> LmSpec:
    if len(chat.speech_ids) != tokens.vocab_size:
        raise UserError(
            f"{source} has {len(chat.speech_ids)} speech tokens, and {tokens.name} has {tokens.vocab_size}: "
            "the LM and the flow model must be trained on the same semantic tokens"
        )
    config = {**json.loads(network.config.to_json_string()), "architectures": [type(network).__name__]}
    text = TextConfig.from_dict(config["text"], source) if "text" in config else TextConfig()
    penalty = network.generation_config.repetition_penalty or 1.0
    chunk_bytes, reads_prompt = config.get("chunk_bytes", MAX_CHUNK_BYTES), config.get("reads_prompt", True)
    # Another project's folder has the temperature of the chat model that it came from.
    temperature = ("text" in config and network.generation_config.temperature) or USUAL_TEMPERATURE
    return LmSpec(config, chat, tokens, text, penalty, chunk_bytes, reads_prompt, temperature)


def load_network(bundle: Bundle, spec: LmSpec, dtype: torch.dtype) -> Any:
    transformers = require("transformers", "llm")
    try:
        with LOADING, quiet():
            config = transformers.AutoConfig.for_model(**spec.network)
            loaded = transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)].from_pretrained(
                None, config=config, state_dict=bundle.weights, dtype=dtype, **WEIGHT_OPTIONS
            )
    except Exception as error:  # transformers' errors share no base class
        raise UserError(f"transformers cannot build {bundle.source}: {first_line(error)}") from error
    return _checked_network(loaded, bundle.source)


def _checked_network(loaded: tuple[Any, dict[str, Any]], source: str | Path) -> Any:
    """Returns the loaded network, after checking that no weight was missing or unexpected.

    transformers itself initialises missing weights at random, and ignores unexpected ones.
    """
    network, report = loaded
    for key, problem in (("missing_keys", "is missing"), ("unexpected_keys", "is not part of the model")):
        if report[key]:
            raise UserError(f"{source} does not fit its config as a causal LM: {min(report[key])} {problem}")
    return store_tied_once(network)
