"""The tts-core command: one module a subcommand."""
