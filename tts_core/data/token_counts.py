"""Counting the tokens of a corpus, in pieces that several processes share and a killed command keeps."""

import gzip
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lhotse.cut import Cut

from tts_core.base.errors import UserError
from tts_core.data.jobs import in_pieces, make_files, unfinished_work
from tts_core.data.manifests import Summary, read_cuts, write_lines
from tts_core.runtime.progress import with_progress
from tts_core.text.building import with_tokens
from tts_core.text.frontends.espeak_library import holding_espeak
from tts_core.text.frontends.espeak_reading import UnreadableText
from tts_core.text.tokenizer import Tokenizer

_PIECE_TEXTS = 1000


class Transcript(NamedTuple):
    text: str
    language: str | None


class TokenCounts(NamedTuple):
    tokens: Counter[str]
    num_readable: int
    unreadable: list[str]
    """The beginning of each text that espeak cannot read, with the cause."""
    languages: Counter[str]
    """The number of texts that name each language."""


def transcripts(paths: Sequence[Path]) -> Iterator[Transcript]:
    for manifest in [read_cuts(path) for path in paths]:
        for cut, _ in with_progress(manifest.summaries(), None, "cuts", manifest.path.name):
            if not cut.text:
                raise UserError(f"cut {cut.id} has no transcript")
            yield Transcript(cut.text, cut.language)


def cover_cuts(tokenizer: Tokenizer, cuts: Iterable[Cut]) -> Tokenizer:
    """Returns the tokenizer with its vocabulary extended to every token of the cuts, each read in its own language."""
    with holding_espeak():
        read = (tokenizer.in_language(cut.language).needed_tokens(cut.text) for cut in map(Summary.of, cuts))
        return with_tokens(tokenizer, {token for tokens in read for token in tokens})


def count_tokens(tokenizer: Tokenizer, texts: Iterable[Transcript], scratch: Path, num_jobs: int) -> TokenCounts:
    tokens: Counter[str] = Counter()
    num_readable, unreadable, languages = 0, list[str](), Counter[str]()
    settings, pieces = repr([tokenizer.config, tokenizer.files()]), in_pieces(texts, _PIECE_TEXTS)
    with unfinished_work(scratch):
        for path in make_files(partial(_count_piece, tokenizer), pieces, settings, scratch, num_jobs, forked=True):
            piece = TokenCounts(*json.loads(gzip.decompress(path.read_bytes())))
            tokens.update(piece.tokens)
            languages.update(piece.languages)
            num_readable, unreadable = num_readable + piece.num_readable, unreadable + piece.unreadable
    return TokenCounts(tokens, num_readable, unreadable, languages)


@holding_espeak()
def _count_piece(tokenizer: Tokenizer, texts: Sequence[Transcript], path: Path) -> None:
    tokens: Counter[str] = Counter()
    unreadable = []
    for text, language in sorted(texts, key=lambda each: each.language or ""):  # changing espeak's voice is slow
        try:
            tokens.update(tokenizer.in_language(language).needed_tokens(text))
        except UnreadableText as error:
            unreadable.append(f"{text[:60]!r}: {error}")
    languages = Counter(each.language for each in texts if each.language)
    write_lines(path, [json.dumps(TokenCounts(tokens, len(texts) - len(unreadable), unreadable, languages)).encode()])
