"""Speaks through sherpa-onnx, in a process of its own: a file that it dislikes ends the process."""

import json
import sys
from pathlib import Path

import numpy as np
import sherpa_onnx

if __name__ == "__main__":
    spoken = {"version": sherpa_onnx.__version__}
    for name, job in json.loads(sys.argv[1]).items():
        model, tokens = (str(Path(job["folder"], each)) for each in ("voice.onnx", "tokens.txt"))
        vits = sherpa_onnx.OfflineTtsVitsModelConfig(model=model, tokens=tokens, noise_scale=0, **job.get("vits", {}))
        config = sherpa_onnx.OfflineTtsConfig(model=sherpa_onnx.OfflineTtsModelConfig(vits=vits, num_threads=1))
        voice, settings = sherpa_onnx.OfflineTts(config), sherpa_onnx.GenerationConfig()
        for setting, value in {"silence_scale": 1, **job.get("settings", {})}.items():
            setattr(settings, setting, value)
        audio = voice.generate(job["text"], settings)
        spoken |= {name: audio.samples, "sample_rate": audio.sample_rate}
    np.savez(sys.argv[2], **spoken)
