"""SentencePiece subwords."""

import io
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from tts_core.base.errors import UserError, first_line, require
from tts_core.text.vocabulary import SPACE, SPACE_SYMBOL
from tts_core.text.words import Segment

MAX_TRAINING_TEXTS = 1_000_000  # a larger corpus is sampled


def train(texts: Sequence[str], vocab_size: int) -> bytes:
    """Trains and returns a unigram model of at most `vocab_size` pieces. The same texts give the same bytes."""
    texts = texts[:: 1 + (len(texts) - 1) // MAX_TRAINING_TEXTS]
    num_chars = len({SPACE}.union(*texts))
    if vocab_size < num_chars:
        raise UserError(f"the transcripts have {num_chars} different characters: raise --vocab-size to at least that")
    model = io.BytesIO()
    require("sentencepiece", "text").SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=model,
        vocab_size=vocab_size + 1,  # its <unk> is not one of our tokens
        hard_vocab_limit=False,
        character_coverage=1.0,
        max_sentence_length=2**20,
        normalization_rule_name="identity",  # the pieces must spell the text exactly, for words to be located
        remove_extra_whitespaces=False,
        bos_id=-1,
        eos_id=-1,
        num_threads=1,
        minloglevel=2,
    )
    return model.getvalue()


def pieces(model: bytes) -> list[str]:
    """Returns every token of the model, except <unk>."""
    processor = _processor(model)
    return [_token(processor.id_to_piece(index)) for index in range(len(processor)) if not processor.is_unknown(index)]


def segments(text: str, model: bytes) -> list[Segment]:
    """Returns one segment per piece. Each character that the model never saw becomes a token of its own."""
    processor = _processor(model)
    result = []
    start = -1  # the first piece begins with a space that the text doesn't have
    for piece in processor.encode(text, out_type=str):
        for part in piece if processor.is_unknown(processor.piece_to_id(piece)) else [piece]:
            result.append(Segment(text[max(start, 0) : start + len(part)], [_token(part)]))
            start += len(part)
    return result


def _token(piece: str) -> str:
    return SPACE if piece == SPACE_SYMBOL else piece


@lru_cache(maxsize=4)
def _processor(model: bytes) -> Any:
    try:
        return require("sentencepiece", "text").SentencePieceProcessor(model_proto=model)
    except RuntimeError as error:
        raise UserError(f"sentencepiece.model is damaged ({first_line(error)}): copy or build it again") from error
