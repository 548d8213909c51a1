import logging
from dataclasses import replace
from typing import TYPE_CHECKING

from tts_core.base.errors import UserError
from tts_core.base.files import to_json, write_text
from tts_core.base.progress import progress_bar
from tts_core.synthesizers.flags import InferFlags

if TYPE_CHECKING:
    from tts_core.base.distributed import World
    from tts_core.infer.request import Request, Synthesizer

Flags = InferFlags

log = logging.getLogger(__name__)


def run(flags: InferFlags) -> None:
    from tts_core.base.distributed import launch

    if flags.is_single and (flags.input or flags.output_dir or flags.audio_dir or flags.save_arrays):
        raise UserError("--input, --output-dir, --audio-dir and --save-arrays do not go with --text or --source-audio")
    if flags.output and not flags.is_single:
        raise UserError("--output needs --text or --source-audio: a file of requests goes to --output-dir")
    launch(_speak_one if flags.is_single else _speak_file, flags, flags.launch)


def _speak_one(flags: InferFlags, world: "World") -> None:
    from tts_core.infer.loop import synthesize_batch
    from tts_core.infer.request import Request
    from tts_core.synthesizers.voice import SINGLE_ID

    if flags.text is not None and flags.source_audio:
        raise UserError("give either --text or --source-audio")
    if flags.output is None or flags.output.suffix.lower() != ".wav":
        raise UserError(
            f"{'--source-audio' if flags.source_audio else '--text'} needs --output, a name that ends in .wav"
        )
    for role, path in (("prompt", flags.prompt_audio), ("source", flags.source_audio)):
        if path and path.resolve() == flags.output.resolve():
            raise UserError(f"--output would overwrite the {role}, {flags.output}")
    if not world.is_main:
        return
    request = _with_flag_defaults(Request(SINGLE_ID, flags.text or "", source_audio=flags.source_audio), flags)
    with progress_bar(1, "request", "Speaking"):
        synthesizer = flags.synthesizer(world.device)
        _warn_of_unused(synthesizer, [request], flags)
        [result] = synthesize_batch(synthesizer, [request], flags.seed)
    result.save(flags.output)
    if result.words:
        write_text(flags.output.with_suffix(".words.json"), to_json([word._asdict() for word in result.words]))
    print(f"Wrote {flags.output} ({result.duration_s:.1f} s)")
    if result.status == "truncated":
        log.warning("the speech is truncated: the model had not ended it at its limit of length")


def _speak_file(flags: InferFlags, world: "World") -> None:
    from tts_core.infer.loop import InferConfig, infer

    synthesizer, requests = flags.job(world)
    assert flags.output_dir
    config = InferConfig(flags.output_dir, flags.batch_size, flags.seed, save_arrays=flags.save_arrays)
    requests = [_with_flag_defaults(request, flags) for request in requests]
    if world.is_main:
        _warn_of_unused(synthesizer, requests, flags)
    report = infer(synthesizer, requests, config, world)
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
        raise UserError(
            f"{len(failed)} of {len(report.rows)} requests failed, first {failed[0]['id']}: {failed[0]['error']}\n"
            f"See {flags.output_dir / 'results.jsonl'}. Running again retries only those"
        )


def _warn_of_unused(synthesizer: "Synthesizer", requests: "list[Request]", flags: InferFlags) -> None:
    from tts_core.infer.request import Request
    from tts_core.synthesizers.unused import warn_of_unused

    warn_of_unused(synthesizer, flags.speak, requests, _with_flag_defaults(Request("", ""), flags), flags.seed)


def _with_flag_defaults(request: "Request", flags: InferFlags) -> "Request":
    if request.prompt_audio is None and request.prompt_text is None:
        request = replace(request, prompt_audio=flags.prompt_audio, prompt_text=flags.prompt_text)
    return replace(request, duration_s=flags.duration) if request.duration_s is None else request
