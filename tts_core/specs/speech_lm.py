"""Speech LMs, to and from bundles. Such a bundle is also a valid transformers model folder."""

import json
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

from tts_core.base.errors import UserError, first_line, require
from tts_core.base.files import to_json
from tts_core.checkpoint.bundle import Blueprint, Bundle
from tts_core.checkpoint.spec import reading
from tts_core.models.speech_lm.chat import END, TEMPLATE, Chat
from tts_core.models.speech_lm.config import USUAL_TEMPERATURE, LmSampling
from tts_core.semantic.token_spec import TokenSpec
from tts_core.text.markup.lexicon import Lexicon
from tts_core.text.reader import Reader
from tts_core.text.tokenizer import TextConfig, Tokenizer
from tts_core.text.vocabulary import SPACE_SYMBOL, Vocabulary

MAX_CHUNK_BYTES = 200
"""The longest text chunk: about 13 s of English or Chinese. With a prompt, that matches a long training cut."""
_TOKENIZER, _GENERATION = "tokenizer.json", "generation_config.json"
_OUR_KEYS = ("format_version", "files", "kind", "text", "semantic_tokens", "chunk_bytes", "reads_prompt")


@dataclass(frozen=True)
class LmSpec:
    """Everything that a speech LM stores besides its weights."""

    network: dict[str, Any]
    """The network's config, as transformers writes it."""
    chat: Chat
    tokens: TokenSpec
    text: TextConfig = TextConfig()  # noqa: RUF009 (immutable)
    """The text normalisation settings. With the espeak front end, the tokenizer in `chat` reads phonemes."""
    repetition_penalty: float = 1.0
    chunk_bytes: int = MAX_CHUNK_BYTES
    """The longest text chunk, in UTF-8 bytes. An LM is unreliable on text longer than it was trained on."""
    reads_prompt: bool = True
    temperature: float = USUAL_TEMPERATURE

    @cached_property
    def phonemizer(self) -> Tokenizer | None:
        """For an LM that reads phonemes. Each of them is a token of its own."""
        if self.text.frontend != "espeak":
            return None
        symbols = (each for each in self.chat.tokenizer.get_vocab(with_added_tokens=False) if len(each) == 1)
        return Tokenizer(self.text, Vocabulary.build(each for each in symbols if each != SPACE_SYMBOL))

    def sampling(self, asked: LmSampling) -> LmSampling:
        """Fills in the settings that were left to the LM."""
        penalty = asked.repetition_penalty or self.repetition_penalty
        return replace(asked, temperature=asked.temperature or self.temperature, repetition_penalty=penalty)

    def reader(self, lexicon: Lexicon) -> Reader:
        if self.phonemizer:
            return Reader.of(self.phonemizer, lexicon)
        return Reader(self.text, lexicon=lexicon, check_text=self.chat.check)

    def blueprint(self) -> Blueprint:
        ours = {"text": asdict(self.text), "semantic_tokens": asdict(self.tokens), "chunk_bytes": self.chunk_bytes}
        ends = {"eos_token_id": self.chat.end_id, "pad_token_id": self.chat.end_id}
        sampling = asdict(self.sampling(LmSampling()))
        tokenizer = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": END, "pad_token": END}
        files = {
            _TOKENIZER: self.chat.tokenizer.to_str(),
            "tokenizer_config.json": to_json({**tokenizer, "padding_side": "left", "chat_template": TEMPLATE}),
            _GENERATION: to_json({"do_sample": True, **sampling, **ends}),
        }
        config = {"kind": "speech_lm", **ours, "reads_prompt": self.reads_prompt, **_without_ours(self.network)}
        return Blueprint(config, {name: text.encode() for name, text in files.items()})

    @classmethod
    def of(cls, bundle: Bundle) -> "LmSpec":
        config, files = bundle.blueprint.config, bundle.blueprint.files
        tokenizers = require("tokenizers", "llm")
        with reading(bundle, "speech_lm"):
            try:
                chat = Chat(tokenizers.Tokenizer.from_buffer(files[_TOKENIZER]))
                generation = json.loads(files[_GENERATION])
            except ValueError as error:
                raise UserError(f"{bundle.source} is damaged ({first_line(error)}): export it again") from error
            text = TextConfig.from_dict(config["text"], bundle.source)
            tokens = TokenSpec(**config["semantic_tokens"])
            sampling = {name: generation[name] for name in ("repetition_penalty", "temperature") if name in generation}
            reading_text = {name: config[name] for name in ("chunk_bytes", "reads_prompt")}
            return cls(_without_ours(config), chat, tokens, text, **sampling, **reading_text)


def _without_ours(config: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in config.items() if key not in _OUR_KEYS}
