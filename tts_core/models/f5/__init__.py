"""F5-TTS: a diffusion transformer trained by flow matching."""
