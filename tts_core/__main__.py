"""`python -m tts_core` is the tts-core command, for launchers that start a Python."""

from tts_core.cli.main import main

if __name__ == "__main__":
    main()
