from torch import nn


class Hum(nn.Embedding):
    def forward(self, ids, num_frames):
        """[batch, tokens] to [batch, frames, mels]."""
        return nn.functional.interpolate(super().forward(ids).mT, num_frames).mT
