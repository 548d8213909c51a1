import codecs
import logging
import os
import sys
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tts_core.base.errors import UserError
from tts_core.checkpoint.guard import check_not_in_a_bundle
from tts_core.speaking.flags import InferFlags
from tts_core.text.documents import HEAD_BYTES, check_not_a_document

if TYPE_CHECKING:
    from tts_core.infer.request import Request
    from tts_core.runtime.distributed import World
    from tts_core.speaking.jobs import Job
    from tts_core.speaking.pipeline import Pipeline

Flags = InferFlags

MAX_FILE_CHARS = 2_000_000
_STANDARD = Path("-")  # input or output
_BYTE_ORDER_MARKS = {
    "utf-8": (codecs.BOM_UTF8,),
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),  # the first begins like UTF-16's
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}

log = logging.getLogger(__name__)


class FailedRequests(UserError):
    """Some requests of a file failed, and the others were spoken."""


def run(flags: InferFlags) -> None:
    from tts_core.runtime.distributed import launch
    from tts_core.tasks.trying import with_model_of_run

    if flags.output and not (flags.is_single or flags.input or flags.output_dir or os.isatty(0)):
        flags = replace(flags, text_file=_STANDARD)
    if flags.is_single and (flags.input or flags.output_dir or flags.audio_dir or flags.save_arrays):
        raise UserError("--input, --output-dir, --audio-dir and --save-arrays do not go with --text or --source-audio")
    if flags.output and not flags.is_single and not flags.input:
        raise UserError("--output needs --text, --text-file, --source-audio or --input")
    if flags.output and (flags.output_dir or flags.save_arrays):
        raise UserError("--output joins the requests into one track: leave out --output-dir and --save-arrays")
    if flags.subtitles and (flags.source_audio or not (flags.is_single or flags.output)):
        raise UserError("--subtitles needs --text or --text-file, or --input with --output")
    if flags.is_single or flags.output:
        _check_track(flags)
    if flags.input and flags.input.is_file():
        with flags.input.open("rb") as file:
            check_not_a_document(file.read(HEAD_BYTES), flags.input)
    if flags.text_file:  # before any ranks start, since they have no standard input
        flags = replace(flags, text=_read_text(flags.text_file, flags.encoding))
    with with_model_of_run(flags) as flags:
        launch(_speak_track if flags.output else _speak_file, flags, flags.launch)


def _check_track(flags: InferFlags) -> None:
    from tts_core.audio.writing import SUFFIXES

    sources = {"--text": flags.text, "--text-file": flags.text_file, "--source-audio": flags.source_audio}
    source, *others = [flag for flag, value in sources.items() if value is not None] or ["--input"]
    if others:
        raise UserError(f"give either {source} or {others[0]}")
    if flags.output == _STANDARD:
        if sys.stdout.isatty():
            raise UserError("--output - would write audio to the terminal: pipe it into a player, or name a file")
    elif flags.output is None or flags.output.suffix.lower() not in SUFFIXES:
        raise UserError(f"{source} needs --output, a name that ends in {', '.join(SUFFIXES)}, or - for standard output")
    elif flags.format and flags.output.suffix.lower() != f".{flags.format}":
        raise UserError(f"the suffix of --output chooses its format: end it in .{flags.format}, or leave out --format")
    if flags.subtitles and flags.subtitles.suffix.lower() not in (".srt", ".vtt"):
        raise UserError("--subtitles needs a name that ends in .srt or .vtt")
    text_file = flags.text_file or flags.input
    for flag, output in (("--output", flags.output), ("--subtitles", flags.subtitles)):
        if output is None or output == _STANDARD:
            continue
        if output.is_dir():
            raise UserError(f"{flag} needs the name of a file, and {output} is a folder")
        for role, path in (("prompt", flags.prompt_audio), ("source", flags.source_audio), ("text", text_file)):
            if path and path.resolve() == output.resolve():
                raise UserError(f"{flag} would overwrite the {role}, {output}")
        check_not_in_a_bundle(output, flag)


def _read_text(path: Path, encoding: str) -> str:
    name, max_bytes = "standard input" if path == _STANDARD else path, 4 * MAX_FILE_CHARS
    with nullcontext(sys.stdin.buffer) if path == _STANDARD else path.open("rb") as file:
        data = file.read(max_bytes + 1)
    check_not_a_document(data, name)
    try:
        if len(data) > max_bytes or len(text := data.decode(encoding)) > MAX_FILE_CHARS:
            raise UserError(f"{name} is over the limit of {MAX_FILE_CHARS:,} characters: split it")
    except UnicodeError as error:
        raise UserError(f"{name} is not {encoding.removesuffix('-sig').upper()} text: give its --encoding") from error
    except LookupError as error:
        raise UserError(f"there is no text encoding {encoding!r}: give one such as cp1252 or utf-16") from error
    marked = next((each for each, marks in _BYTE_ORDER_MARKS.items() if data.startswith(marks)), "")
    if not codecs.lookup(encoding).name.startswith(marked):
        raise UserError(f"{name} is in {marked.upper()}, not {encoding}: give --encoding {marked}")
    return text


def _speak_track(flags: InferFlags, world: "World") -> None:
    """Speaks one text, or all the requests of a file, into one output."""
    from tts_core.audio.writing import AudioFile, StandardOutput
    from tts_core.infer.request import SINGLE_ID, Request
    from tts_core.infer.request_files import read_requests
    from tts_core.runtime.progress import with_progress
    from tts_core.speaking.narration import in_turns, narrate
    from tts_core.speaking.unused import warn_of_unused

    if not world.is_main:
        return
    assert flags.output
    is_piped, settings = flags.output == _STANDARD, (flags.sample_rate, flags.mu_law)
    file = StandardOutput(flags.format or "wav", *settings) if is_piped else AudioFile(flags.output, *settings)
    single = Request(SINGLE_ID, flags.text or "", source_audio=flags.source_audio)
    requests = read_requests(flags.input, flags.audio_dir, flags.encoding) if flags.input else [single]
    requests = [_with_flag_defaults(request, flags) for request in requests]
    if flags.output.resolve() in {path.resolve() for request in requests for path in request.audio_files()}:
        raise UserError(f"--output would overwrite a recording that a request names, {flags.output}")
    pipeline = flags.pipeline(world.device)
    plans = [_planned(pipeline, request, flags) for request in requests]
    warn_of_unused(pipeline, requests, _with_flag_defaults(single, flags), flags.seed)
    jobs = [job for plan in plans for job in plan]
    pieces = in_turns(pipeline, plans, 1 if world.device.type == "cpu" else flags.batch_size)  # a CPU gains nothing
    is_dialogue = any(job.part.prosody.speaker or job.request.speaker for job in jobs)
    duration_s = narrate(with_progress(pieces, len(jobs), "sentences", "Speaking"), file, flags.subtitles, is_dialogue)
    if not is_piped:
        print(f"Wrote {flags.output} ({duration_s:.1f} s)")


def _planned(pipeline: "Pipeline", request: "Request", flags: InferFlags) -> "list[Job]":
    try:
        return pipeline.plan(request, flags.seed)
    except UserError as error:
        if not flags.input:
            raise
        raise UserError(f"{flags.input}, request {request.id}: {error}") from error


def _speak_file(flags: InferFlags, world: "World") -> None:
    from tts_core.infer.loop import InferConfig, infer
    from tts_core.infer.request import Request
    from tts_core.speaking.unused import warn_of_unused

    pipeline, requests = flags.job(world)
    assert flags.output_dir
    config = InferConfig(
        flags.output_dir, flags.batch_size, flags.seed, flags.save_arrays, flags.sample_rate, flags.mu_law, flags.input,
        flags.format or "wav",
    )  # fmt: skip
    requests = [_with_flag_defaults(request, flags) for request in requests]
    if world.is_main:
        warn_of_unused(pipeline, requests, _with_flag_defaults(Request("", ""), flags), flags.seed)
    report = infer(pipeline, requests, config, world)
    if not world.is_main:
        return
    speed = f" at a real-time factor of {report.real_time_factor:.3f}" if report.real_time_factor else ""
    kept = len(report.rows) - report.num_made - len(report.failed)
    print(
        f"Wrote {report.num_made} files to {flags.output_dir}{speed}" + (f"; {kept} were done before" if kept else "")
    )
    if truncated := [row["id"] for row in report.rows if row["status"] == "truncated"]:
        log.warning(
            "%d are truncated, first %s: the model had not ended them at its limit", len(truncated), truncated[0]
        )
    if failed := report.failed:
        raise FailedRequests(
            f"{len(failed)} of {len(report.rows)} requests failed, first {failed[0]['id']}: {failed[0]['error']}\n"
            f"See {flags.output_dir / 'results.jsonl'}. Running again retries only those"
        )


def _with_flag_defaults(request: "Request", flags: InferFlags) -> "Request":
    if request.prompt_audio is None and request.prompt_text is None and request.speaker is None:
        request = replace(request, prompt_audio=flags.prompt_audio, prompt_text=flags.prompt_text)
    return replace(request, duration_s=flags.duration) if request.duration_s is None else request
