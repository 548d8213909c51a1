import base64
import io
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, IncompleteRead
from urllib.parse import unquote

import av
import numpy as np
import openai
import pytest
import soundfile

from tests.server.serving import TEXT, assert_says, expected, serving, wait_until
from tests.tiny_voice import RELEASED, bundle
from tts_core.server import encoding, openai_api, web
from tts_core.speaking import pipeline


def client_of(server, key="unused"):
    return openai.OpenAI(base_url=f"{server.url('http')}/v1", api_key=key, max_retries=0)


def speak(server, text=TEXT, key="secret", **fields):
    fields = {"model": "tts-1", "voice": "alloy", "response_format": "pcm", **fields}
    return client_of(server, key).audio.speech.create(input=text, **fields)


def post(server, body, **headers):
    """Returns the connection, whose answer is not waited for."""
    connection = HTTPConnection(*server.listeners["http"].getsockname())
    connection.request("POST", "/v1/audio/speech", body, headers)
    return connection


def pcm_body(text=TEXT):
    return json.dumps({"input": text, "response_format": "pcm"})


def decoded(data, **options):
    with av.open(io.BytesIO(data), **options) as container:
        codec, resampler = container.streams.audio[0].codec.canonical_name, av.AudioResampler("flt", rate=24000)
        frames = [each for frame in container.decode() for each in resampler.resample(frame)]
    return codec, np.concatenate([frame.to_ndarray()[0] for frame in frames])


def test_the_only_speaker_answers_to_their_own_name_and_openais_with_the_speech_of_the_python_api(server):
    assert_says(speak(server).content, expected())
    changed = speak(server, voice={"id": "ann"}, speed=1.5, instructions="Be glad.", extra_body={"seed": 3})
    assert_says(changed.content, expected(speed=1.5, seed=3))
    with pytest.raises(openai.NotFoundError, match=r"no voice 'bob': choose from voice \(ann\)"):
        speak(server, voice="bob")


@pytest.mark.parametrize(
    ("format", "codec"),
    [(openai.omit, "mp3"), ("opus", "opus"), ("ogg", "vorbis"), ("aac", "aac"), ("flac", "flac"), ("wav", "pcm_s16le")],
)
def test_each_format_holds_the_speech(server, format, codec):
    found, audio = decoded(speak(server, response_format=format).content)
    assert found == codec and -100 < len(audio) - len(expected()) < 2500  # an encoder adds its delay and padding
    likeness = np.correlate(np.pad(audio, (0, 100)), expected()).max()
    assert likeness / np.linalg.norm(audio) / np.linalg.norm(expected()) > 0.7


def test_a_whole_file_has_its_length_and_telephones_get_mu_law(server, monkeypatch):
    whole = {"stream": False, "sample_rate": 48000}
    for format in ("wav", "flac"):
        info = soundfile.info(io.BytesIO(speak(server, response_format=format, extra_body=whole).content))
        assert (info.samplerate, info.frames) == (48000, 2 * len(expected()))
    assert len(speak(server, response_format="ulaw").content) == pytest.approx(len(expected()) / 3, abs=3)
    monkeypatch.setattr(encoding, "MAX_WHOLE_BYTES", 1000)
    with pytest.raises(openai.BadRequestError, match="stream it"):
        speak(server, extra_body=whole)


def test_server_sent_events_carry_the_same_audio(server):
    response = speak(server, stream_format="sse")
    *deltas, done = (json.loads(event.removeprefix("data: ")) for event in response.text.split("\n\n")[:-1])
    assert {each["type"] for each in deltas} == {"speech.audio.delta"} and done["type"] == "speech.audio.done"
    assert_says(b"".join(base64.b64decode(each["audio"]) for each in deltas), expected())


@pytest.mark.parametrize("format", ["pcm", "mp3", "opus"])
def test_audio_arrives_before_the_second_sentence_is_made(server, gate, format):
    gate.allow(1)
    create = client_of(server).audio.speech.with_streaming_response.create
    with create(model="tts-1", voice="alloy", input=TEXT, response_format=format) as response:
        chunks = response.iter_bytes(1000)
        assert response.headers["transfer-encoding"] == "chunked" and len(next(chunks)) == 1000
        gate.open()
        assert list(chunks)


def test_models_and_voices_are_listed_and_chosen(locked_server):
    client = client_of(locked_server, "secret")
    assert [model.id for model in client.models.list()] == ["voice", "tacotron"]
    assert client.models.retrieve("tacotron").owned_by == "tts-core"
    voices = client.get("/audio/voices", cast_to=object)["voices"]
    assert [voice["id"] for voice in voices] == ["voice", "tacotron", "tacotron/ann", "tacotron/bob"]
    for names in ({"voice": "tacotron/bob"}, {"model": "tacotron", "voice": "bob"}, {"voice": "bob"}):
        assert_says(speak(locked_server, "bad.", **names).content, expected("bad.", "tacotron", speaker="bob"))
    assert_says(speak(locked_server, model="voice").content, expected())
    for names in ({"model": "tacotorn"}, {"model": "tacotron", "voice": "eve"}, {"voice": str(bundle("f5_padded"))}):
        with pytest.raises(openai.NotFoundError, match=r"choose from voice \(ann\), tacotron, tacotron/ann"):
            speak(locked_server, **names)
    with pytest.raises(openai.BadRequestError, match="its own pace"):
        speak(locked_server, voice="tacotron", speed=2)


def test_a_dialogue_is_one_response(locked_server):
    text = '<speak>bad. <voice name="bob">cab.</voice></speak>'
    assert_says(speak(locked_server, text, voice="tacotron").content, expected(text, "tacotron"))


def test_open_webui_and_pipecat_get_a_voice_among_several(locked_server):
    models = client_of(locked_server, "secret").get("/audio/models", cast_to=object)["models"]
    assert [model["id"] for model in models] == ["voice", "tacotron"]
    for model in ("tts-1", "gpt-4o-mini-tts", ""):
        assert_says(speak(locked_server, "bad.", model=model, voice="nova").content, expected("bad."))
    assert_says(speak(locked_server, "bad.", model="tacotron/bob").content, expected("bad.", "tacotron", speaker="bob"))


def test_a_padded_model_and_a_speech_lm_are_served():
    prompt = {"prompt_audio": RELEASED.parent / "clips/u0.wav", "prompt_text": "ab cd."}
    with serving("--prompt-audio", prompt["prompt_audio"], "--prompt-text", "ab cd.", models=["f5_padded"]) as server:
        assert_says(speak(server, voice="it names none").content, expected(TEXT, "f5_padded", **prompt))
    with serving("--default-prompt", False, "--top-k", 1, "--max-new-tokens", 8, models=["llm_f5"]) as server:
        assert_says(speak(server).content, expected(TEXT, "llm_f5", default_prompt=False, top_k=1, max_new_tokens=8))


def test_only_the_page_and_the_health_need_no_key(locked_server):
    for key in ("secre", "secrets"):
        client = client_of(locked_server, key)
        for call in (client.models.list, lambda: client.get("/audio/voices", cast_to=object)):  # noqa: B023
            with pytest.raises(openai.AuthenticationError):
                call()
        with pytest.raises(openai.AuthenticationError) as caught:
            speak(locked_server, key=key)
        assert caught.value.code == "invalid_api_key"
    assert post(locked_server, pcm_body()).getresponse().status == 401
    assert client.get(f"{locked_server.url('http')}/health", cast_to=object)["status"] == "ok"


def test_the_token_in_open_webuis_base_url_opens_the_lists_and_nothing_else(locked_server, caplog):
    def ask(path, body=None, **headers):
        connection = HTTPConnection(*locked_server.listeners["http"].getsockname())
        connection.request("POST" if body else "GET", path, body, headers)
        return connection.getresponse()

    with caplog.at_level("INFO"):
        openai_api.make_app(locked_server.service, None)
    base = caplog.messages[-1].split()[-1]
    assert "secret" not in base
    assert json.load(ask(f"{base}/audio/voices"))["voices"][-1]["id"] == "tacotron/bob"
    assert [each["id"] for each in json.load(ask(f"{base}/audio/models"))["models"]] == ["voice", "tacotron"]
    assert ask(f"{base}/audio/speech", pcm_body()).status == 401
    assert_says(ask(f"{base}/audio/speech", pcm_body(), authorization="Bearer secret").read(), expected())
    for wrong in ("/v1", f"/0{base[1:]}", "/%D0%B6/v1"):
        assert ask(f"{wrong}/audio/voices").status == ask(f"{wrong}/audio/models").status == 401


@pytest.mark.parametrize(
    ("fields", "status", "param", "message"),
    [
        ({"text": "<speak>bad. <p>cab.</speak>"}, 400, None, "not well formed"),
        ({"text": '<speak>bad. <break time="999s"/> cab.</speak>'}, 400, None, "a break may last 60 s"),
        (
            {"text": '<speak>bad. <voice name="eve">cab.</voice></speak>'},
            400,
            None,
            "no speaker 'eve': choose from ann",
        ),
        ({"text": "a" * 301}, 413, "input", "limit of 300"),
        ({"text": "a" * 30_000}, 413, None, "300 characters"),
        ({"text": ["bad"]}, 400, "input", "valid string"),
        ({"speed": 9}, 400, "speed", "less than or equal to 4"),
        ({"response_format": "wma"}, 400, "response_format", "mp3, opus"),
        ({"response_format": "opus", "extra_body": {"sample_rate": 44100}}, 400, None, "not 44100"),
    ],
)
def test_a_bad_request_gets_openais_error_before_any_audio(server, fields, status, param, message, caplog):
    with pytest.raises(openai.APIStatusError) as caught:
        speak(server, **fields)
    error = caught.value
    assert (error.status_code, error.param, error.type) == (status, param, "invalid_request_error")
    assert message in error.body["message"] and caplog.text.count(message) == 1


@pytest.mark.parametrize("text", ["", "\n", "🎉", "...", "---", "**", "<speak>🎉</speak>", "ʔʔ."])
def test_a_text_with_nothing_to_say_gets_a_moment_of_silence(server, text):
    assert speak(server, text).content == bytes(12_000)
    assert not decoded(speak(server, text, response_format="mp3").content)[1].any()


@pytest.mark.parametrize(
    ("text", "rest", "words"),
    [
        ("The word 猫 means ʔ cat.", "The word mao means cat.", ["ʔ"]),
        ("Bad «ʔ», cab ʔʔ. ʔʔʔ! Add dab ʔ.", "Bad, cab. Add dab.", ["ʔ", "ʔʔ", "ʔʔʔ"]),
    ],
)
def test_words_that_the_voice_cannot_read_are_left_out_and_named(server, text, rest, words, gate, caplog):
    gate.open()
    response = speak(server, text).response
    assert " ".join(gate.texts) == rest.lower()
    assert unquote(response.headers["x-skipped-words"]).split(",") == words and ", ".join(words) in caplog.text


def test_words_that_do_not_fit_in_the_header_are_counted():
    *listed, more = openai_api._listing([f"жук{number}" for number in range(1000)]).split(",")
    assert len(",".join(listed)) <= 3000 and more == f"+{1000 - len(listed)}"


@pytest.mark.parametrize("body", [b"", b"[1]", b"\xff{", b"[" * 9000, rb'{"input": "a\ud800"}', b"{}"], ids=len)
def test_a_malformed_body_is_the_clients_fault(server, body):
    response = post(server, body).getresponse()
    assert response.status == 400 and json.load(response)["error"]["message"]


def test_a_body_is_refused_by_its_size_or_its_slowness_without_being_read_to_the_end(server, monkeypatch):
    assert post(server, b"", **{"content-length": str(10**12)}).getresponse().status == 413
    assert post(server, iter([b" " * 10_000] * 3)).getresponse().status == 413
    monkeypatch.setattr(web, "CLIENT_TIMEOUT_S", 0.01)
    assert post(server, b"{", **{"content-length": "10"}).getresponse().status == 408


def test_an_unknown_path_gets_openais_error(server):
    with pytest.raises(openai.NotFoundError, match="/v1/embeddings"):
        client_of(server).embeddings.create(input="bad", model="any")


def test_requests_take_turns_and_one_too_many_is_refused_at_once(server, gate):
    with ThreadPoolExecutor() as threads:
        first = threads.submit(speak, server)
        wait_until(lambda: gate.texts)
        second = threads.submit(speak, server, "cad.")
        wait_until(lambda: server.service.num_requests == 2)
        with pytest.raises(openai.RateLimitError) as caught:
            speak(server)
        assert caught.value.response.headers["retry-after"] == "1"
        gate.open()
    assert gate.texts[:2] == ["bad cab.", "cad."]
    assert_says(first.result().content, expected())
    assert_says(second.result().content, expected("cad."))


def test_a_client_that_hangs_up_stops_its_work(server, gate):
    gate.allow(1)
    listening = post(server, pcm_body())
    wait_until(lambda: len(gate.texts) == 2)
    waiting = post(server, pcm_body("cad."))
    wait_until(lambda: server.service.num_requests == 2)
    for connection in (waiting, listening):
        connection.sock.shutdown(socket.SHUT_RDWR)
    wait_until(lambda: server.service.num_requests == 0)
    gate.open()
    speak(server, "dad.")
    assert gate.texts == ["bad cab.", "dab a cab.", "dad."]


def test_a_failure_is_never_passed_off_as_complete_audio(server, monkeypatch, caplog):
    def failing(synthesizer, requests, seed, real=pipeline.run_seeded):
        if requests[0].text == "add.":
            raise RuntimeError("out of memory in /private/place")
        return real(synthesizer, requests, seed)

    monkeypatch.setattr(pipeline, "run_seeded", failing)
    with pytest.raises(IncompleteRead):
        post(server, pcm_body()).getresponse().read()
    with pytest.raises(openai.InternalServerError) as caught:
        speak(server, "add.")
    assert "private" not in str(caught.value) and "/private/place" in caplog.text


def test_a_fault_in_the_servers_own_files_is_shown_only_in_its_log(tmp_path, caplog):
    lexicon, prompt = tmp_path / "words.tsv", tmp_path / "prompt.wav"
    lexicon.write_text("ж\tcab\n")
    prompt.write_bytes((RELEASED.parent / "clips/u0.wav").read_bytes())
    flags = ("--lexicon", lexicon, "--prompt-audio", prompt, "--prompt-text", "ab cd.")
    with serving(*flags, models=["f5_padded"]) as server:
        for path, spoil in ((prompt, prompt.unlink), (lexicon, lambda: lexicon.write_text("private line"))):
            spoil()
            with pytest.raises(openai.InternalServerError) as caught:
                speak(server)
            assert caught.value.body["message"] == "the server failed: see its log" and str(path) in caplog.text


def test_the_server_follows_ssml_and_its_lexicon(tmp_path):
    (tmp_path / "words.tsv").write_text("ж\tcab\n")
    text = '<speak>Bad. <break time="1s"/> ж.</speak>'
    with serving("--lexicon", tmp_path / "words.tsv") as server:
        pcm = speak(server, text).content
    assert_says(pcm, expected(text.replace("ж", "cab")))
    assert np.diff(np.flatnonzero(np.frombuffer(pcm, "<i2"))).max() / 24000 == pytest.approx(1, abs=0.05)


def test_a_paragraphs_pause_is_kept_between_pieces(server):
    samples = np.frombuffer(speak(server, "bad.\n\ncab. dab.").content, "<i2")
    assert np.diff(np.flatnonzero(samples)).max() / 24000 == pytest.approx(0.75, abs=0.05)
