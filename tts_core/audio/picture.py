"""Mel spectrograms and attention as pictures."""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from torch import Tensor

_GAP = 8
_ATTENTION_HEIGHT = 200


def mel_picture(mel: Tensor, limits: tuple[float, float] | None = None) -> Image.Image:
    """Draws `mel` [frames, mels] with time to the right and low bins at the bottom.

    `limits` are the values that get the darkest and the brightest colour.
    """
    return _heat_map(mel, limits, row_height=2)


def attention_picture(weights: Tensor) -> Image.Image:
    """Draws attention `weights` [frames, tokens] with time to the right and the first token at the bottom."""
    return _heat_map(weights, (0, 1), row_height=max(2, _ATTENTION_HEIGHT // weights.shape[1]))


def side_by_side(pictures: Sequence[Image.Image]) -> Image.Image:
    size = (sum(each.width + _GAP for each in pictures) - _GAP, max(each.height for each in pictures))
    whole, left = Image.new("RGB", size, "white"), 0
    for picture in pictures:
        whole.paste(picture, (left, 0))
        left += picture.width + _GAP
    return whole


def _heat_map(columns: Tensor, limits: tuple[float, float] | None, row_height: int) -> Image.Image:
    from matplotlib import colormaps

    values = np.nan_to_num(columns.detach().float().cpu().numpy().T[::-1])
    low, high = limits or (values.min(), values.max())
    picture = Image.fromarray(colormaps["magma"]((values - low) / max(high - low, 1e-6), bytes=True)[..., :3])
    return picture.resize((picture.width, row_height * picture.height), Image.Resampling.NEAREST)
