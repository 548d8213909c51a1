"""The tts-core command, with one module per subcommand."""
