"""The flags that shape synthesized speech."""

from dataclasses import dataclass, field

from tts_core.base.errors import UserError
from tts_core.base.flags import Dtype
from tts_core.models.f5.ode import SamplingConfig
from tts_core.models.speech_lm.config import LmSampling

SPEED_RANGE = (0.25, 4.0)


@dataclass(frozen=True)
class SpeakConfig:
    speed: float = 1.0
    """Of the new speech. A duration overrides it."""
    vocoder: str | None = None
    """griffin-lim, a folder or a hub name. By default, the one that the bundle names."""
    default_prompt: bool = True
    """Where a request has no prompt, use the bundle's. Without any, an aligned model picks a voice by itself."""
    num_layers: int | None = None
    """With a codec, resynthesise from this many layers of codes. By default, from all."""
    speaker: str | None = None
    """Which of Tacotron's voices. By default, that of the request's cut, or else the one with the most speech."""
    stop_threshold: float | None = None
    """Tacotron stops once the probability of stopping passes this. By default, it draws from that probability."""
    dtype: Dtype = "auto"
    """auto is float32 on a CPU, and mixed precision on a GPU."""
    compile: bool | None = None
    """Use CUDA graphs, and compile the networks once the job has proved long. By default, on a GPU."""
    sampling: SamplingConfig = field(default_factory=SamplingConfig)
    lm: LmSampling = field(default_factory=LmSampling)

    def __post_init__(self) -> None:
        if not SPEED_RANGE[0] <= self.speed <= SPEED_RANGE[1]:
            raise UserError(f"--speed must be from {SPEED_RANGE[0]:g} to {SPEED_RANGE[1]:g}, not {self.speed}")
        if self.stop_threshold is not None and not 0 < self.stop_threshold < 1:
            raise UserError(f"--stop-threshold must lie between 0 and 1, not {self.stop_threshold}")

    def fingerprint(self, *names: str) -> str:
        """Describe the named settings. Each synthesizer names those that change its output, and no others."""
        return repr({name: getattr(self, name) for name in names})
