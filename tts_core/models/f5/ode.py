"""Fixed-grid ODE solvers, and the time grids that F5 samples on."""

import math
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, get_args

from tts_core.base.errors import UserError

if TYPE_CHECKING:
    from torch import Tensor

Solver = Literal["euler", "midpoint", "rk4"]
Grid = Literal["uniform", "pruned"]
MAX_STEPS = 1000
MAX_NOISE_SCALE = 2.0
MAX_CONTRAST = 2.0
USUAL_VARIATION, MAX_VARIATION = 1.0, 2.0

# Empirically pruned step sampling (Zheng et al., 2025): the points kept of a 32-step grid.
_PRUNED = {
    5: (0, 2, 4, 8, 16, 32),
    6: (0, 2, 4, 6, 8, 16, 32),
    7: (0, 2, 4, 6, 8, 16, 24, 32),
    10: (0, 2, 4, 6, 8, 12, 16, 20, 24, 28, 32),
    12: (*range(0, 16, 2), *range(16, 33, 4)),
    16: (*range(8), *range(8, 16, 2), *range(16, 33, 4)),
}


@dataclass(frozen=True)
class SamplingDefaults:
    """The settings that suit a model, which its bundle may record. These values are F5-TTS's."""

    num_steps: int = 32
    cfg_strength: float = 2.0
    noise_scale: float = 1.0
    contrast: float = 1.0

    def __post_init__(self) -> None:
        SamplingConfig(**asdict(self))  # checks the values


@dataclass(frozen=True)
class SamplingConfig:
    num_steps: int | None = None
    """The number of ODE steps, of 1 (euler), 2 (midpoint) or 4 (rk4) evaluations. By default, the bundle's."""
    solver: Solver = "euler"
    grid: Grid = "uniform"
    """The time grid before sway sampling. The pruned grids (EPSS) have 5, 6, 7, 10, 12 or 16 steps."""
    sway: float = -1.0
    """The sway sampling coefficient. Below 0, the steps are denser near the noise. 0 is off."""
    cfg_strength: float | None = None
    """The strength of classifier-free guidance. 0 is off, and halves the work. By default, the bundle's."""
    noise_scale: float | None = None
    """The size of the starting noise. Less gives cleaner and less varied speech. By default, the bundle's."""
    contrast: float | None = None
    """The factor by which the mel's formants and harmonics are deepened. 1 is off. By default, the bundle's."""
    variation: float | None = None
    """How freely a model with speaker vectors samples its timing and intonation. 0 is the safe reading, and at 1 two
    seeds differ about as two recordings of one sentence do. By default, 0 for seed 0, and 1 for any other."""

    def __post_init__(self) -> None:
        for name, choices in (("solver", get_args(Solver)), ("grid", get_args(Grid))):
            if getattr(self, name) not in choices:
                raise UserError(f"the {name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}")
        if self.num_steps is not None and not 1 <= self.num_steps <= MAX_STEPS:
            raise UserError(f"--num-steps must be from 1 to {MAX_STEPS}, not {self.num_steps}")
        if self.grid == "pruned" and self.num_steps not in (None, *_PRUNED):
            raise UserError(f"--grid pruned needs --num-steps to be one of {', '.join(map(str, _PRUNED))}")
        if not -1 <= self.sway <= 1.75:
            raise UserError(f"--sway must be from -1 to 1.75, or time would run backwards; not {self.sway}")
        if self.cfg_strength is not None and not 0 <= self.cfg_strength < math.inf:
            raise UserError(f"--cfg-strength must be 0 or more, not {self.cfg_strength}")
        if self.noise_scale is not None and not 0 <= self.noise_scale <= MAX_NOISE_SCALE:
            raise UserError(f"--noise-scale must be from 0 to {MAX_NOISE_SCALE:g}, not {self.noise_scale}")
        if self.contrast is not None and not 1 <= self.contrast <= MAX_CONTRAST:
            raise UserError(f"--contrast must be from 1 to {MAX_CONTRAST:g}, not {self.contrast}")
        if self.variation is not None and not 0 <= self.variation <= MAX_VARIATION:
            raise UserError(f"--variation must be from 0 to {MAX_VARIATION:g}, not {self.variation}")

    def variation_for(self, seed: int) -> float:
        """The default seed gives the safe reading, and any other a new take."""
        return USUAL_VARIATION * bool(seed) if self.variation is None else self.variation

    def with_defaults(self, defaults: SamplingDefaults) -> "SamplingConfig":
        """Fills in the settings that were not given, and checks them with the rest."""
        return replace(self, **asdict(self.settled(defaults)))

    def settled(self, defaults: SamplingDefaults | None = None) -> SamplingDefaults:
        """Returns the settings in force: those given, and `defaults` or F5-TTS's for the rest."""
        given = {name: value for name in asdict(SamplingDefaults()) if (value := getattr(self, name)) is not None}
        return replace(defaults or SamplingDefaults(), **given)

    def times(self) -> list[float]:
        """Returns the time grid, from 0 (noise) to 1 (speech)."""
        num_steps = self.with_defaults(SamplingDefaults()).settled().num_steps
        points = _PRUNED[num_steps] if self.grid == "pruned" else range(num_steps + 1)
        even = [point / points[-1] for point in points]
        return [t + self.sway * (math.cos(math.pi / 2 * t) - 1 + t) for t in even]


def integrate(
    velocity: "Callable[[Tensor, float], Tensor]", x: "Tensor", times: list[float], solver: Solver
) -> "Iterator[Tensor]":
    """Yields the ODE's state at each of `times`, starting with `x`."""
    yield x
    for t, end in pairwise(times):
        h = end - t
        slope = k1 = velocity(x, t)
        if solver != "euler":
            slope = k2 = velocity(x + h / 2 * k1, t + h / 2)
        if solver == "rk4":
            k3 = velocity(x + h / 2 * k2, t + h / 2)
            slope = (k1 + 2 * k2 + 2 * k3 + velocity(x + h * k3, end)) / 6
        x = x + h * slope
        yield x
