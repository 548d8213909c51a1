from tts_core.recipe import OptimConfig, TrainConfig, parse_flags, run_training
from tts_core.tasks.config import TaskFlags


class HumFlags(TaskFlags):
    def task(self, world):
        from task import HumTask

        return HumTask(self)


if __name__ == "__main__":
    run_training(parse_flags(HumFlags, HumFlags(train=TrainConfig(max_steps=200), optim=OptimConfig(base_lr=0.1))))
