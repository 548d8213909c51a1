"""SpeechTokenizer: a neural codec whose first RVQ layer is distilled from a semantic teacher."""
