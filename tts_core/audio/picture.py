"""Mel spectrograms as pictures."""

import numpy as np
from PIL import Image
from torch import Tensor


def mel_picture(mel: Tensor, limits: tuple[float, float] | None = None) -> Image.Image:
    """[frames, mels] with time to the right and low bins at the bottom. `limits` are the darkest and brightest."""
    from matplotlib import colormaps

    values = np.nan_to_num(mel.detach().float().cpu().numpy().T[::-1])
    low, high = limits or (values.min(), values.max())
    picture = Image.fromarray(colormaps["magma"]((values - low) / max(high - low, 1e-6), bytes=True)[..., :3])
    return picture.resize((picture.width, 2 * picture.height), Image.Resampling.NEAREST)
