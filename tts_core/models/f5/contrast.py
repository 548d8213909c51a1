"""A post-filter against over-smoothing.

A small model that is sampled from little noise predicts an average spectrum, whose formants and harmonics are shallower
than any real one's. Scaling the cepstrum deepens them again.
"""

import torch
from torch import Tensor

_KEPT_CEPSTRA = 4  # these hold the level and the tilt, which the model does not flatten


def with_contrast(mel: Tensor, contrast: float) -> Tensor:
    """Returns `mel` [..., mels] with all but its first cepstral coefficients multiplied by `contrast`."""
    if contrast == 1:
        return mel
    centres = (torch.arange(mel.shape[-1], device=mel.device) + 0.5) / mel.shape[-1]
    cosines = (torch.pi * torch.arange(_KEPT_CEPSTRA, device=mel.device)[:, None] * centres).cos()
    outline = mel @ (cosines / cosines.square().sum(dim=1, keepdim=True)).T @ cosines
    return mel + (contrast - 1) * (mel - outline)
