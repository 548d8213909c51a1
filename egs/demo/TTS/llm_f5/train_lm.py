"""Train a tiny LM from scratch to write the semantic tokens of digit strings."""

from pathlib import Path

from tts_core.recipe import DataConfig, LmConfig, LmFlags, OptimConfig, TrainConfig, parse_flags, run_training

DEFAULTS = LmFlags(
    model=LmConfig(
        llm_model_name_or_path=None,
        tokens=Path("../data/lang_subwords/tokens.txt"),
        decoder_dim=64,
        nhead=4,
        num_decoder_layers=4,
        guidance_weight=1.0,
        spliced_share=0.9,
    ),
    data=DataConfig(Path("../data/tokens"), max_duration=28, num_buckets=2, num_workers=0),
    optim=OptimConfig("muon", base_lr=6e-3, warmup_steps=50, betas=(0.9, 0.95)),
    train=TrainConfig(
        exp_dir=Path("exp/lm"),
        max_steps=3000,
        save_every_n=100,
        save_every_n_epochs=10,
        keep_last_k=6,
        keep_last_epochs=1,
        average_period=10,
        log_interval=100,
        valid_interval=500,
    ),
)


if __name__ == "__main__":
    run_training(parse_flags(LmFlags, DEFAULTS))
