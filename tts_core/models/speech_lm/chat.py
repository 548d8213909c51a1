"""The chat prompt that asks the LM for speech: ChatML with no system turn, as in icefall."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tts_core.base.errors import UserError

if TYPE_CHECKING:
    from tokenizers import Tokenizer

START, END = "<|im_start|>", "<|im_end|>"
USER, ASSISTANT = "user\nConvert the text to speech: ", "assistant\n"
TEMPLATE = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{{ turn.content }}<|im_end|>{{ '\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant{{ '\n' }}{% endif %}"
)
"""The same format as a chat template, for `apply_chat_template` in plain transformers."""


def speech_token(code: int) -> str:
    return f"<|s_{code}|>"


class Chat:
    def __init__(self, tokenizer: "Tokenizer") -> None:
        if (end_id := tokenizer.token_to_id(END)) is None:
            raise UserError(f"the LM's tokenizer lacks {END}, so it is no speech LM's: train it with train_lm.py")
        self.tokenizer, self.end_id = tokenizer, end_id
        self.speech_ids: list[int] = []
        """The LM's id of each semantic token."""
        while (found := tokenizer.token_to_id(speech_token(len(self.speech_ids)))) is not None:
            self.speech_ids.append(found)
        special = (each for each, token in tokenizer.get_added_tokens_decoder().items() if token.special)
        self._reserved = {*special, *self.speech_ids, self.end_id, tokenizer.token_to_id(START)}

    def ids(self, text: str, tokens: Sequence[int] = ()) -> list[int]:
        """Returns the ids of the user's turn and the assistant's, which is left open after the semantic `tokens`."""
        self.check(text)
        opening = self.tokenizer.encode(f"{START}{USER}{text}{END}\n{START}{ASSISTANT}", add_special_tokens=False)
        return [*opening.ids, *(self.speech_ids[token] for token in tokens)]

    def check(self, text: str) -> None:
        """Raises a UserError if part of `text` would be encoded as an unknown, special or speech token."""
        alone = self.tokenizer.encode(text, add_special_tokens=False)
        parts = [
            text[slice(*span)] for each, span in zip(alone.ids, alone.offsets, strict=True) if each in self._reserved
        ]
        if parts:
            listed = ", ".join(repr(part.strip()[:20]) for part in list(dict.fromkeys(parts))[:10])
            raise UserError(f"the LM cannot read {listed} as text: remove or respell it")
