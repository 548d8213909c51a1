"""Training SpeechTokenizer, and measuring its codes."""
