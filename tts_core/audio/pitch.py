"""Tracking the pitch of speech, by the autocorrelation method of Boersma (1993)."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tts_core.audio.config import MelConfig
from tts_core.audio.resampling import resample

MIN_PITCH_HZ, MAX_PITCH_HZ = 45.0, 700.0  # a low voice of 70 Hz ends its phrases below 50

_RATE = 8000
_WINDOW = 384  # 48 ms, which holds two periods of the lowest pitch
_N_FFT = 576  # long enough that no lag of interest wraps around
_LAG_RATE = 2 * _RATE  # the autocorrelation is interpolated, to find the peaks of high voices accurately
_CANDIDATES = 6
_FRAMES_AT_ONCE = 2000

# The strength of a candidate is its autocorrelation, from 0 to 1. These are on the same scale.
_VOICING_THRESHOLD = 0.42
_LOW_PITCH_COST = 0.02  # for each octave, since every multiple of the period correlates equally well
_OUTLIER_COST = 0.6  # for each octave beyond the usual range
_JUMP_COST = 0.5  # for each octave between two frames that are 10 ms apart
_VOICING_CHANGE_COST = 0.16

_USUAL_RANGE_OCTAVES = 0.7  # on each side of the recording's median
_SILENCE = 0.03  # as a fraction of the recording's peak amplitude


def track_pitch(audio: Tensor, sample_rate: int, frame_shift_s: float) -> Tensor:
    """Returns the pitch (F0) of one speaker's `audio` [samples] in Hz, with 0 for unvoiced frames, on the CPU.

    Frame i is centred on the time i * `frame_shift_s`, and the last frame is the last one within the audio.
    """
    num_frames = int(len(audio) / sample_rate / frame_shift_s + 1e-6) + 1
    if not audio.any():
        return torch.zeros(num_frames)
    with torch.autocast("cpu", enabled=False):
        audio = audio.detach().float().cpu()
        audio = resample(audio - audio.mean(), sample_rate, _RATE)
        windows = F.pad(audio, (_WINDOW // 2, _WINDOW)).unfold(0, _WINDOW, 1)
        centres = (torch.arange(num_frames, dtype=torch.float64) * frame_shift_s * _RATE).round().long()
        parts = [_candidates(windows[each]) for each in centres.split(_FRAMES_AT_ONCE)]
    hz, strength, peak = (torch.cat(each) for each in zip(*parts, strict=True))

    quietness = (1 - peak / (_SILENCE * peak.max() + 1e-12)).clamp(min=0)
    unvoiced_strength = _VOICING_THRESHOLD + 2 * quietness
    octaves = hz.log2()
    is_clear = strength[:, 0] > unvoiced_strength + 0.25
    if is_clear.any():
        distance = (octaves - octaves[is_clear, 0].median()).abs()
        strength = strength - _OUTLIER_COST * (distance - _USUAL_RANGE_OCTAVES).clamp(min=0)
    path = _best_path(octaves, torch.cat([unvoiced_strength[:, None], strength], dim=1), frame_shift_s)
    return F.pad(hz, (1, 0)).gather(1, path[:, None])[:, 0]


def pitch_of_mel_frames(audio: Tensor, mel: MelConfig, num_frames: int) -> Tensor:
    """Returns the pitch at the centres of the first `num_frames` frames of the audio's mel spectrogram."""
    start = 0 if mel.centered else mel.hop_length // 2
    pitch = track_pitch(audio[start:], mel.sample_rate, mel.frame_shift_s)
    return F.pad(pitch, (0, num_frames - len(pitch)))


def _candidates(frames: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the frequencies and strengths of each frame's best peaks, [frames, candidates], and its amplitude."""
    window = torch.hann_window(_WINDOW)
    frames = (frames - frames.mean(dim=1, keepdim=True)) * window
    shortest, longest = int(_LAG_RATE / MAX_PITCH_HZ), int(_LAG_RATE / MIN_PITCH_HZ)
    # Dividing by the window's own autocorrelation undoes its taper.
    correlation = (_autocorrelation(frames) / _autocorrelation(window[None]))[:, shortest - 1 : longest + 2]
    before, at, after = correlation[:, :-2], correlation[:, 1:-1], correlation[:, 2:]
    is_peak = (at > before) & (at >= after)
    offset = torch.where(is_peak, (after - before) / (2 * (2 * at - before - after)).clamp(min=1e-9), 0)
    height = at + (after - before) * offset / 4
    hz = _LAG_RATE / (torch.arange(shortest, longest + 1) + offset)
    strength = height.clamp(max=1) + _LOW_PITCH_COST * (hz / MAX_PITCH_HZ).log2()
    strength, best = strength.where(is_peak, -torch.inf).topk(_CANDIDATES, dim=1)
    return hz.gather(1, best), strength, frames.abs().amax(dim=1)


def _autocorrelation(frames: Tensor) -> Tensor:
    power = torch.view_as_real(torch.fft.rfft(frames, _N_FFT)).square().sum(dim=-1)
    correlation = torch.fft.irfft(power, _N_FFT * _LAG_RATE // _RATE)[:, :_WINDOW]
    return correlation / (correlation[:, :1] + 1e-20)


def _best_path(octaves: Tensor, strength: Tensor, frame_shift_s: float) -> Tensor:
    """Returns the Viterbi path through `strength` [frames, 1 + candidates], whose first column means unvoiced."""
    jumps = _JUMP_COST * (octaves[1:, :, None] - octaves[:-1, None]).abs()
    costs = F.pad(jumps, (1, 0, 1, 0), value=_VOICING_CHANGE_COST)  # [frames - 1, to, from]
    costs[:, 0, 0] = 0
    gains = (strength[1:, :, None] - costs * 0.01 / frame_shift_s).double().numpy()
    totals = strength[0].double().numpy()
    for gain in gains:
        gain += totals
        totals = gain.max(axis=1)
    path = [int(np.argmax(totals))]
    for sources in reversed(gains.argmax(axis=2).tolist()):
        path.append(sources[path[-1]])
    return torch.tensor(path[::-1])
