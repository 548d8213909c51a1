"""Starting the studio, and opening its page."""

import os
import sys
import threading
import webbrowser

from tts_core.runtime.distributed import World
from tts_core.runtime.locks import folder_lock
from tts_core.server.running import HttpServer, listen, url_of
from tts_core.studio.app import make_app
from tts_core.studio.config import MAX_CONNECTIONS, StudioFlags
from tts_core.studio.project import Project
from tts_core.studio.training import Training
from tts_core.text.frontends.language_codes import parse_language


def run_studio(flags: StudioFlags) -> None:
    project, language = Project(flags.folder.resolve()), flags.language and str(parse_language(flags.language))
    project.check_ours()
    with listen("127.0.0.1", flags.port, "--port") as listener, folder_lock(project.root, "folder", World()):
        project.set_up(language)
        url = url_of(listener)
        print(f"The studio for {project.root} is at {url} (Ctrl-C closes it)", flush=True)
        if sys.stdout.isatty() and _has_desktop():
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        HttpServer(make_app(project), listener, MAX_CONNECTIONS).run()
    if Training(project).job.status == "running":
        print("Training goes on. Start the studio again to follow it, or to stop it.")


def _has_desktop() -> bool:
    """Without one, a text browser would take over the terminal."""
    return sys.platform == "darwin" or bool(os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY"})
