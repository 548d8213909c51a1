"""Building a tokenizer whose vocabulary covers a corpus."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from tts_core.base.errors import UserError
from tts_core.text.frontends import subwords
from tts_core.text.frontends.ipa import ESPEAK_SYMBOLS
from tts_core.text.splitting.pauses import MARKS
from tts_core.text.tokenizer import BYTE_VOCABULARY, TextConfig, Tokenizer, normalize
from tts_core.text.vocabulary import SPACE, Vocabulary

_MIN_SHARE_TO_LEARN = 1e-5  # of a corpus's tokens: about 15 times in 25 hours


def new_tokenizer(config: TextConfig, texts: Iterable[str], vocab_size: int) -> Tokenizer:
    """Returns a tokenizer with only its front end's own tokens. Only SentencePiece uses `texts` and `vocab_size`."""
    if config.frontend == "byte":
        return Tokenizer(config, BYTE_VOCABULARY)
    if config.frontend != "sentencepiece":
        return Tokenizer(config, Vocabulary.build([]))
    normalized = [text for text in (normalize(text, config) for text in texts) if text]
    if not normalized:
        raise UserError("there are no transcripts to train SentencePiece on")
    model = subwords.train(normalized, vocab_size)
    return Tokenizer(config, Vocabulary.build(subwords.pieces(model)), model)


def cover(tokenizer: Tokenizer, texts: Iterable[str]) -> tuple[Tokenizer, Counter[str]]:
    """Returns the tokenizer with its vocabulary extended to every token of `texts`, and each token's count."""
    counts = Counter(token for text in texts for token in tokenizer.needed_tokens(text))
    return with_tokens(tokenizer, counts), counts


def with_tokens(tokenizer: Tokenizer, tokens: Collection[str]) -> Tokenizer:
    if not tokens:
        raise UserError("there are no transcripts to build a vocabulary from")
    return tokenizer.with_vocabulary(tokenizer.vocabulary.extended(Vocabulary.build(tokens).tokens))


def with_all_phonemes(tokenizer: Tokenizer, counts: Mapping[str, int]) -> Tokenizer:
    """Returns the tokenizer with every symbol of espeak. The new ones that the corpus hardly has are unheard."""
    old, least = tokenizer.vocabulary, _MIN_SHARE_TO_LEARN * sum(counts.values())
    heard = {SPACE, *old.heard, *(token for token, count in counts.items() if count >= least)}
    full = with_tokens(tokenizer, counts).vocabulary.extended([*ESPEAK_SYMBOLS, *MARKS])
    return tokenizer.with_vocabulary(replace(full, unheard=frozenset(full.tokens) - heard))
