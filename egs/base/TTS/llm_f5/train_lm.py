"""Train a small LM from scratch to write the semantic tokens of English sentences, from their phonemes."""

from dataclasses import dataclass, replace
from pathlib import Path

from tts_core.recipe import DataConfig, LmConfig, LmFlags, OptimConfig, TrainConfig, parse_flags, run_training


@dataclass(frozen=True, kw_only=True)
class Flags(LmFlags):
    """Train the speech LM. The defaults shown are for a CPU; those for a GPU are in train_lm.py."""


ON_CPU = Flags(
    model=LmConfig(
        llm_model_name_or_path=None,
        tokens=Path("../data/english/lang_lm/tokens.txt"),
        decoder_dim=128,
        nhead=4,
        num_decoder_layers=4,
        guidance_weight=1.0,
        spliced_share=0.7,
        token_noise=0.15,
        reads_prompt=False,
        default_temperature=0.4,
    ),
    data=DataConfig(Path("../data/english/tokens"), max_duration=50, num_buckets=6, num_workers=0),
    optim=OptimConfig("muon", base_lr=4e-3, warmup_steps=50, betas=(0.9, 0.95), weight_decay=0.1),
    train=TrainConfig(
        exp_dir=Path("exp/lm"),
        max_steps=4000,
        max_minutes=45,
        save_every_n=200,
        save_every_n_epochs=10,
        keep_last_k=6,
        keep_last_epochs=1,
        average_period=10,
        log_interval=200,
        valid_interval=1000,
    ),
)
ON_GPU = replace(
    ON_CPU,
    model=replace(ON_CPU.model, decoder_dim=256, num_decoder_layers=6),
    data=replace(ON_CPU.data, max_duration=100, num_workers=8),
    optim=replace(ON_CPU.optim, base_lr=2e-3),
)


def defaults_for(flags: Flags) -> Flags:
    return ON_GPU if flags.launch.on_gpu else ON_CPU


if __name__ == "__main__":
    run_training(parse_flags(Flags, ON_CPU, adapt=defaults_for))
