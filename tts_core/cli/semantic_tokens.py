from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tts_core.data.config import ShardConfig
from tts_core.semantic.token_spec import COSYVOICE2


@dataclass(frozen=True)
class Flags:
    """Extract semantic tokens for the train, valid and test cuts. A rerun keeps the finished shards."""

    manifest_dir: Path
    output_dir: Path
    semantic_tokenizer: str = COSYVOICE2.name
    """The official name or file of an S3Tokenizer, or a k-means, S3Tokenizer or SpeechTokenizer bundle."""
    shards: ShardConfig = field(default_factory=ShardConfig)
    original_rate: Literal[True] = True
    """The audio is always resampled straight from its file's rate."""


def run(flags: Flags) -> None:
    from tts_core.semantic.extraction import store_tokens

    store_tokens(flags.semantic_tokenizer, flags.manifest_dir, flags.output_dir, flags.shards)
    print(f"Stored the tokens of {flags.semantic_tokenizer} in {flags.output_dir}")
