"""The flags of exporting a checkpoint."""

from typing import Literal

WeightsChoice = Literal["average", "ema", "last"]
