"""The flags of a recipe's train_lm.py."""

from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path

from tts_core.base.errors import UserError
from tts_core.base.flags import check_at_least
from tts_core.tasks.config import TaskFlags
from tts_core.text.tokenizer import SpellOut


@dataclass(frozen=True)
class LmConfig:
    llm_model_name_or_path: str | None = "Qwen/Qwen2.5-0.5B-Instruct"
    """The causal LM to start from, in transformers format, by folder or hub name. None trains a small one from
    scratch."""
    _: KW_ONLY
    tokenizer_dir: str | None = None
    """The LM's tokenizer, if that is not in the LM's folder."""
    spell_out: SpellOut | None = None
    """Write numbers as words in this language, in training and in synthesis. By default, the setting of the
    vocabulary or the speech LM that the run starts from."""
    tokens: Path | None = None
    """For an LM from scratch, a vocabulary of SentencePiece's subwords or of espeak's phonemes. By default,
    DATA_DIR/lang/tokens.txt, where DATA_DIR is the parent of --manifest-dir."""
    decoder_dim: int = 512
    """For an LM from scratch, the hidden size."""
    nhead: int = 8
    """For an LM from scratch, the number of attention heads."""
    num_decoder_layers: int = 8
    """For an LM from scratch, the number of layers."""
    reads_prompt: bool | None = None
    """In synthesis, continue the prompt's text and tokens. With False, only the flow model hears the prompt, which
    suits an LM of one voice that trains on short phrases. By default True, or as in the LM being fine-tuned."""
    paired_share: float | None = None
    """The fraction of batches in which cuts of one speaker are concatenated in pairs, like a prompt and its target. By
    default 0.7 if the LM reads the prompt, since it would otherwise stop where the prompt ends, and else 0."""
    guidance_weight: float = 0.0
    """The weight of a guided-attention loss that teaches some heads to follow the text. It is meant for a small corpus,
    which must be aligned or have few distinct words."""
    spliced_share: float = 0.0
    """The fraction of batches in which each speaker's words are shuffled between cuts, so that no cut is memorised. It
    is meant for a small corpus, which must be aligned or have few distinct words."""
    token_noise: float = 0.0
    """The fraction of the speech tokens that the LM reads in training which are replaced by others. It then learns a
    small corpus less by heart, and recovers from its own mistakes."""
    default_temperature: float | None = None
    """The --temperature that the bundle records. By default 0.8, or as in the LM being fine-tuned."""
    checkpoint_activations: bool = False
    """Recompute the blocks in the backward pass, to save memory."""

    def __post_init__(self) -> None:
        check_at_least(self, 1, "decoder_dim", "nhead")
        check_at_least(self, 2, "num_decoder_layers")
        check_at_least(self, 0, "guidance_weight")
        check_at_least(self, 0.01, "default_temperature")
        if self.decoder_dim % (2 * self.nhead):
            raise UserError(f"--decoder-dim must be a multiple of twice --nhead, not {self.decoder_dim}")
        for name in ("paired_share", "spliced_share", "token_noise"):
            if not 0 <= (share := getattr(self, name) or 0) <= 1:
                raise UserError(f"--{name.replace('_', '-')} must be from 0 to 1, not {share}")

    def settled_paired_share(self, reads_prompt: bool) -> float:
        return 0.7 * reads_prompt if self.paired_share is None else self.paired_share


@dataclass(frozen=True, kw_only=True)
class LmTaskConfig(TaskFlags):
    """Every setting of training a speech LM. `LmFlags` adds the method that builds the task."""

    model: LmConfig = field(default_factory=LmConfig)
