from tools.gpu_check.config import Flags
from tools.gpu_check.main import main
from tts_core.config import parse_flags
from tts_core.errors import short_errors

with short_errors():
    raise SystemExit(main(parse_flags(Flags, prog="tools/gpu_check.sh")))
