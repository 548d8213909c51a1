from tts_core.base.errors import require
from tts_core.studio.config import StudioFlags

Flags = StudioFlags


def run(flags: StudioFlags) -> None:
    for module in ("piper", "pydantic", "starlette", "uvicorn", "wyoming"):
        require(module, "studio")
    from tts_core.studio.running import run_studio

    run_studio(flags)
