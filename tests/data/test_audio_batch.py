import numpy as np
import pytest
import soundfile
import torch
from lhotse import Recording

from tts_core.base.errors import UserError
from tts_core.data.audio_batch import AudioCollator
from tts_core.data.crops import first_frame


def cut_of(path, samples, rate=24000):
    soundfile.write(path, samples, rate, "FLOAT")
    return Recording.from_file(path).to_cut()


@pytest.mark.parametrize(("rate", "hop"), [(24000, 256), (16000, 320), (22050, 256)])
def test_crops_lie_on_the_frame_grid(tmp_path, rate, hop):
    ramp, collate = torch.linspace(0, 1, 100_003), AudioCollator(rate, hop, 7)
    crops = list(collate.cropping.crops([cut_of(tmp_path / "a.wav", ramp.numpy(), rate)], seed=0, epoch=1))
    expected = [ramp[first_frame(crop) * hop :][: 7 * hop] for crop in crops]
    assert len(crops) > 40 and torch.equal(collate(crops).audio, torch.stack(expected))


@pytest.mark.parametrize(("lengths", "size"), [((1, 300), 1024), ((300, 1025), 1280)])
def test_clips_are_padded_to_a_crop_or_to_whole_frames(tmp_path, lengths, size):
    batch = AudioCollator(24000, 256, 4)([cut_of(tmp_path / f"{each}.wav", np.ones(each)) for each in lengths])
    assert batch.audio.shape == (2, size)
    assert batch.num_samples.tolist() == batch.audio.sum(dim=1).tolist() == list(lengths)


def test_a_nan_is_refused_with_its_cut(tmp_path):
    with pytest.raises(UserError, match=r"cut broken.* NaN"):
        AudioCollator(24000, 256, 4)([cut_of(tmp_path / "broken.wav", np.full(500, np.nan))])
