import torch
from torchaudio.functional import create_dct

from tts_core.models.f5.contrast import with_contrast


def test_the_cepstrum_is_scaled_apart_from_its_first_four_coefficients():
    mel, dct = torch.randn(2, 7, 100, generator=torch.Generator().manual_seed(0)), create_dct(100, 100, "ortho")
    factors = torch.where(torch.arange(100) < 4, 1, 1.2)
    torch.testing.assert_close(with_contrast(mel, 1.2) @ dct, mel @ dct * factors, rtol=0, atol=1e-4)
