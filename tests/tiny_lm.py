"""A random Qwen2, before and after the changes that icefall's recipe makes to it; and training a very small LM."""

import string

import torch
import transformers
from tokenizers import pre_tokenizers

ICEFALL_TEMPLATE = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{{ turn.content }}<|im_end|>"
    "{{ '' if loop.last else '\n' }}{% endfor %}"
)


def base_tokenizer():
    """Of bytes, with a few merges."""
    merges = [("Ġ", letter) for letter in string.ascii_lowercase]
    pieces = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    tokenizer = transformers.Qwen2Tokenizer({piece: number for number, piece in enumerate(pieces)}, merges)
    tokenizer.add_special_tokens({"additional_special_tokens": ["<|im_start|>", "<|im_end|>"]})
    return tokenizer


def speech_tokenizer(num_codes):
    tokenizer = base_tokenizer()
    tokenizer.add_tokens([*(f"<|s_{code}|>" for code in range(num_codes)), "<|SPEECH_GENERATION_START|>"])
    return tokenizer


def qwen2(vocab_size, **settings):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "initializer_range": 0.2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "tie_word_embeddings": True}
    config = transformers.Qwen2Config(vocab_size=vocab_size, **{**sizes, **heads, **settings})
    return transformers.Qwen2ForCausalLM(config).eval()


def save_base(folder, **settings):
    """Like Qwen's own, it has a few more rows than tokens."""
    tokenizer = base_tokenizer()
    tokenizer.save_pretrained(folder)
    qwen2(len(tokenizer) + 5, **settings).save_pretrained(folder)
    return folder


def save_icefall(folder, num_codes):
    tokenizer = speech_tokenizer(num_codes)
    tokenizer.save_pretrained(folder)
    network = qwen2(len(tokenizer)).half()
    network.generation_config.repetition_penalty = 1.1
    network.save_pretrained(folder)
    return folder


def lm_flags(manifest_dir, *args):
    from tts_core.base.flags import parse_flags
    from tts_core.data.config import DataConfig
    from tts_core.tasks.flags import LmFlags
    from tts_core.tasks.speech_lm.config import LmConfig
    from tts_core.train.config import OptimConfig, TrainConfig

    defaults = LmFlags(
        model=LmConfig(None, decoder_dim=32, nhead=2, num_decoder_layers=2),
        data=DataConfig(manifest_dir, max_cuts=8, num_workers=0),
        optim=OptimConfig(base_lr=3e-3),
        train=TrainConfig(max_steps=2, save_every_n_epochs=100, tensorboard=False),
    )
    return parse_flags(LmFlags, defaults, ["--device", "cpu", *map(str, args)])


def task(manifest_dir, *args):
    from tts_core.runtime.distributed import World
    from tts_core.tasks.speech_lm.task import LmTask

    return LmTask(lm_flags(manifest_dir, *args), World())


def train(manifest_dir, exp_dir, *args):
    """As a recipe's train_lm.py."""
    from tts_core.runtime.distributed import World
    from tts_core.tasks.run import train_task

    flags, made = lm_flags(manifest_dir, "--exp-dir", exp_dir, *args), task(manifest_dir, *args)
    train_task(made, flags, World())
    return made
