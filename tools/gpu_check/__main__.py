from tools.gpu_check.config import Flags
from tools.gpu_check.main import main
from tts_core.base.errors import short_errors
from tts_core.base.flags import parse_flags

with short_errors():
    raise SystemExit(main(parse_flags(Flags, prog="tools/gpu_check.sh")))
