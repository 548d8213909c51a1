"""Training SpeechTokenizer, and what comes before and after."""
