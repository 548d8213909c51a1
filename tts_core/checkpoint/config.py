"""The flags of exporting a checkpoint."""

from typing import Literal

Choice = Literal["average", "ema", "last"]
