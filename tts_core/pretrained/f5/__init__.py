"""F5 checkpoints: ours, and those of F5-TTS, icefall and f5-tts-mlx."""
