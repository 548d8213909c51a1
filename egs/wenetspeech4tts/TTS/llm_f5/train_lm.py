"""Fine-tune Qwen2.5-0.5B to generate the semantic tokens of WenetSpeech4TTS, with the settings of icefall's recipe."""

from pathlib import Path

from tts_core.recipe import DataConfig, LmConfig, LmFlags, OptimConfig, TrainConfig, parse_flags, run_training

DEFAULTS = LmFlags(
    model=LmConfig(llm_model_name_or_path="Qwen/Qwen2.5-0.5B-Instruct", paired_share=0.0),
    data=DataConfig(
        Path("../data/tokens"), max_duration=None, max_cuts=8, filter_min_duration=0.5, filter_max_duration=30
    ),
    # The warm-up is about 3% of three epochs of the Basic part on 8 GPUs.
    optim=OptimConfig(base_lr=5e-5, warmup_steps=5000, decay="cosine", final_lr_share=0.1, betas=(0.9, 0.95)),
    # A checkpoint takes 6 GB. A running average in float64 would add 4 GB to each.
    train=TrainConfig(exp_dir=Path("exp/lm"), num_epochs=3, keep_last_k=5, average_period=0),
)


if __name__ == "__main__":
    run_training(parse_flags(LmFlags, DEFAULTS))
