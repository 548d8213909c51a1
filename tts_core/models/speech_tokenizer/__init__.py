"""SpeechTokenizer: a neural codec whose first layer of codes is taught to carry the content."""
