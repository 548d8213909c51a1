from tts_core.tasks.cleaner.config import TrainCleanerFlags

Flags = TrainCleanerFlags


def run(flags: Flags) -> None:
    from tts_core.tasks.cleaner.run import train_cleaner

    train_cleaner(flags)
    print(f"Wrote the cleaner to {flags.output_dir}")
