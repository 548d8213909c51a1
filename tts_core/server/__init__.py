"""tts-core serve: speech over OpenAI's HTTP API and over Wyoming, with a page to try it on."""
