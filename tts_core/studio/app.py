"""The studio as a web application. It keeps nothing in memory, so every tab shows what is in the folder."""

import threading
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from typing import Any

import torch
from pydantic import ValidationError, validate_call
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from tts_core.audio.reading import mono, read_part
from tts_core.audio.resampling import resample_input
from tts_core.base.encoding import parse_json
from tts_core.base.errors import UserError
from tts_core.server.access import check_host, check_origin
from tts_core.server.config import SAMPLE_RATE
from tts_core.server.web import answering_errors, body_chunks, error_response, static_files, whole_body
from tts_core.studio import config, review, takes
from tts_core.studio.incoming import Incoming
from tts_core.studio.project import Project
from tts_core.studio.script import CONSENT, Script
from tts_core.studio.training import Training
from tts_core.studio.versions import find_version, versions_of

_PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src 'self'; frame-ancestors 'none'"
)
_MAX_PLAYED_S = 120


def make_app(project: Project) -> Starlette:
    script, incoming, training = Script(project), Incoming(project), Training(project)
    folder_lock, export_lock = threading.Lock(), threading.Lock()

    async def in_turn(work: Callable[[], object], lock: threading.Lock = folder_lock) -> Response:
        """Two tabs must not rewrite a file at once."""

        def locked() -> object:
            with lock:
                return work()

        result = await run_in_threadpool(locked)
        return Response(result) if isinstance(result, bytes) else JSONResponse(result)

    def action(name: str, work: Callable[..., object], lock: threading.Lock = folder_lock) -> Route:
        """The body's fields are the arguments. It is a POST even if it only reads, which lets the origin be checked."""

        async def answer(request: Request) -> Response:
            body = await whole_body(request, config.MAX_JSON_BYTES, "the text is too long: send it in parts")
            return await in_turn(partial(_called, work, body), lock)

        return Route(f"/api/{name}", answer, methods=["POST"])

    async def show_page(request: Request) -> Response:
        page = files(__package__).joinpath("page.html").read_text("utf-8")
        return HTMLResponse(page, headers={"content-security-policy": _PAGE_POLICY})

    async def receive_take(request: Request) -> Response:
        """A take without a sentence is a check of the microphone."""
        wav = await whole_body(request, config.MAX_TAKE_BYTES, f"a take may last {config.MAX_CLIP_S} s")
        sentence = request.query_params.get("sentence")
        judge = partial(takes.save_take, project, sentence) if sentence else takes.check_microphone
        return await in_turn(lambda: judge(wav))

    async def receive_file(request: Request) -> Response:
        limit = config.MAX_FILE_BYTES
        chunks = body_chunks(request, limit, f"a file may have {limit / 1e9:g} GB: split it")
        await incoming.receive(request.query_params.get("name", ""), chunks)
        return JSONResponse(None)

    async def speak(scope: Scope, receive: Receive, send: Send) -> None:
        app = await run_in_threadpool(lambda: find_version(project, scope["path_params"]["name"]).speech_api())
        await app(scope, receive, send)

    def correct(clip_id: str, text: str, keep: bool) -> None:
        review.correct(project.table, clip_id, text, keep)

    def train(insist: bool) -> None:
        if incoming.job.status == "running":
            raise UserError("files are still being added: wait for them, or stop that")
        training.start(insist)

    def download(version: str, for_piper: bool) -> bytes:
        found = find_version(project, version)
        return found.for_piper() if for_piper else found.as_bundle()

    def play(clip_id: str) -> bytes:
        return _samples(project, clip_id)

    routes = [
        Route("/", show_page),
        static_files("tts_core.studio"),
        action("state", lambda: _state(project)),
        Route("/api/take", receive_take, methods=["POST"]),
        action("consent", script.set_consent),
        action("paste", script.add),
        action("skip", script.skip),
        Route("/api/file", receive_file, methods=["POST"]),
        action("add-files", incoming.start),
        action("stop-adding", lambda: incoming.job.stop()),
        action("discard-files", incoming.discard),
        action("play", play),
        action("correct", correct),
        action("delete", project.table.delete),
        action("train", train),
        action("stop-training", lambda: training.job.stop()),
        action("download", download, export_lock),
        Mount("/versions/{name}", speak),
    ]
    middleware = [Middleware(_guarded)]
    return Starlette(routes=routes, middleware=middleware, exception_handlers={HTTPException: error_response})


def _guarded(app: ASGIApp) -> ASGIApp:
    async def admit(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Request(scope).headers
        check_host(headers, (), "open it as localhost")
        check_origin(headers, (), "open the studio's own page")
        await app(scope, receive, send)

    return answering_errors(admit)


def _called(work: Callable[..., object], body: bytes) -> object:
    try:
        fields = parse_json(body.decode())
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise UserError("the body must be a JSON object")
    try:
        return validate_call(work)(**fields)
    except ValidationError as error:
        raise UserError(f"{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}") from error


def _state(project: Project) -> dict[str, Any]:
    incoming, script = Incoming(project), Script(project)
    incoming.collect()
    clips = project.table.read()
    rows, unread = review.reviewed(project, clips), script.unread(clips)
    speech_s = sum(row.seconds for row in rows if row.is_used)
    return {
        "name": project.root.name,
        "language": project.language,
        "limits": {"take_s": config.MAX_CLIP_S, "file_bytes": config.MAX_FILE_BYTES},
        "consent": script.consent,
        "consent_in_english": CONSENT["en"],
        "sentence": next(iter(unread), None),
        "speech_s": speech_s,
        "clips": [row._asdict() for row in rows],
        "last_take": next((row._asdict() for row in reversed(rows) if row.id.startswith(takes.TAKE)), None),
        "incoming": incoming.job.described() | {"names": incoming.names},
        "training": Training(project).described(clips, speech_s / 60),
        "versions": [
            {"name": each.folder.name, "title": each.title, "exported_at": each.exported_at, "scores": each.scores()}
            for each in versions_of(project)
        ],
    }


def _samples(project: Project, clip_id: str) -> bytes:
    """Returns the clip as the player takes it, in 16-bit samples without a header."""
    clip = project.table.find(clip_id)
    if not (span := project.table.spans([clip])[0]):
        raise UserError(f"{clip.audio} is missing, or is not audio")
    samples, rate = read_part(span[0], clip.start_s, min(span[1], _MAX_PLAYED_S))
    audio = resample_input(torch.from_numpy(mono(samples)), rate, SAMPLE_RATE)
    return (32767 * audio.clamp(-1, 1)).numpy().astype("<i2").tobytes()
