"""Writing M4A and video files, with FFmpeg's own encoders."""

from fractions import Fraction

import av
import numpy as np


def write_media(path, samples, rate, codec="aac", video=False, delay_s=0, gap=(0, 0), **options):
    """Mono `samples` become a stereo track. It starts after `delay_s`. `gap` is the start and length of a dropout."""
    with av.open(str(path), "w", options=options) as container:
        picture = container.add_stream("mpeg4", rate=1, width=16, height=16, gop_size=7) if video else None
        stream = container.add_stream(codec, rate=rate, layout="stereo", bit_rate=128_000)
        if codec == "aac":
            stream.options = {"aac_coder": "fast", "aac_pns": "0"}
        for second, first in enumerate(range(0, len(samples), rate)):
            if picture:
                frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8))
                frame.pts = second
                container.mux(picture.encode(frame))
            both = np.tile(samples[first : first + rate].astype(np.float32), (2, 1))
            frame = av.AudioFrame.from_ndarray(both, format="fltp", layout="stereo")
            frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), first + round(delay_s * rate)
            packets = stream.encode(frame)
            container.mux([each for each in packets if not 0 < each.pts * each.time_base - gap[0] < gap[1]])
        container.mux([*stream.encode(None), *(picture.encode(None) if picture else [])])
