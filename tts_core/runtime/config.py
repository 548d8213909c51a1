"""The flags that say how many processes to start, and on which device."""

from dataclasses import dataclass

from tts_core.base.flags import Device, check_at_least


@dataclass(frozen=True)
class LaunchConfig:
    world_size: int = 1
    """The number of processes to start on this machine. Under torchrun or srun, the launcher decides."""
    master_port: int = 0
    """The port for the processes' rendezvous. 0 picks a free one."""
    device: Device = "auto"

    def __post_init__(self) -> None:
        check_at_least(self, 1, "world_size")

    @property
    def on_gpu(self) -> bool:
        from tts_core.runtime.devices import wants_gpu

        return wants_gpu(self.device)
