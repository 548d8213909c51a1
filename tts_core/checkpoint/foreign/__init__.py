"""Other trainers' F5 checkpoints: those of F5-TTS, icefall and f5-tts-mlx."""
