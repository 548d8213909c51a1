"""Counting the tokens of a corpus, in pieces that several processes share and a killed command keeps."""

import gzip
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tts_core.base.errors import UserError
from tts_core.base.progress import with_progress
from tts_core.data.jobs import in_pieces, make_files, unfinished_work
from tts_core.data.manifests import read_cuts, write_lines
from tts_core.text.espeak_reading import UnreadableText
from tts_core.text.tokenizer import Tokenizer

_PIECE_TEXTS = 10_000


class TokenCounts(NamedTuple):
    tokens: Counter[str]
    num_readable: int
    unreadable: list[str]
    """The beginning of each text that espeak cannot read, with the cause."""


def transcripts(paths: Sequence[Path]) -> Iterator[str]:
    for manifest in [read_cuts(path) for path in paths]:
        for cut, _ in with_progress(manifest.summaries(), None, "cuts", manifest.path.name):
            if not cut.text:
                raise UserError(f"cut {cut.id} has no transcript")
            yield cut.text


def count_tokens(tokenizer: Tokenizer, texts: Iterable[str], scratch: Path, num_jobs: int) -> TokenCounts:
    tokens: Counter[str] = Counter()
    num_readable, unreadable = 0, list[str]()
    settings, pieces = repr([tokenizer.config, tokenizer.files()]), in_pieces(texts, _PIECE_TEXTS)
    with unfinished_work(scratch):
        for path in make_files(partial(_count_piece, tokenizer), pieces, settings, scratch, num_jobs):
            piece = TokenCounts(*json.loads(gzip.decompress(path.read_bytes())))
            tokens.update(piece.tokens)
            num_readable, unreadable = num_readable + piece.num_readable, unreadable + piece.unreadable
    return TokenCounts(tokens, num_readable, unreadable)


def _count_piece(tokenizer: Tokenizer, texts: Sequence[str], path: Path) -> None:
    tokens: Counter[str] = Counter()
    unreadable = []
    for text in texts:
        try:
            tokens.update(tokenizer.needed_tokens(text))
        except UnreadableText as error:
            unreadable.append(f"{text[:60]!r}: {error}")
    write_lines(path, [json.dumps(TokenCounts(tokens, len(texts) - len(unreadable), unreadable)).encode()])
