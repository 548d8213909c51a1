// The player of both pages. An audio element cannot play, or seek in, samples that are still arriving.
import { element, setText } from "./page.js";

const RATE = 24000;
const CONTROLS = `
  <button id="play" type="button">Play</button>
  <input id="seek" class="grow" type="range" aria-label="Position" min="0" step="any">
  <span id="time"></span>
  <a id="download" download="speech.wav">Download WAV</a>`;

export function wav(parts, rate) {
  const words = (...values) => Uint32Array.from(values), size = parts.reduce((sum, part) => sum + part.byteLength, 0);
  const format = [Uint16Array.of(1, 1), words(rate, 2 * rate), Uint16Array.of(2, 16)]; // PCM, mono, 16 bits
  const header = ["RIFF", words(36 + size), "WAVEfmt ", words(16), ...format, "data", words(size)];
  return new Blob([...header, ...parts], { type: "audio/wav" });
}

function clock(numSamples) {
  const tenths = Math.round((10 * numSamples) / RATE);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

// The network may cut the body in the middle of a sample.
async function* samplesOf(response) {
  const reader = response.body.getReader();
  let rest = new Uint8Array();
  for (let read; !(read = await reader.read()).done; ) {
    const bytes = new Uint8Array(rest.length + read.value.length);
    bytes.set(rest);
    bytes.set(read.value, rest.length);
    const count = bytes.length >> 1;
    rest = bytes.slice(2 * count);
    if (count) yield new Int16Array(bytes.buffer, 0, count);
  }
}

export class Player {
  isPlaying = false;
  request = null; // the controller of the one that is running
  #parts = [];
  #length = 0;
  #isGrowing = false;
  #position = 0;
  #endFrame = 0; // on the context's clock
  #sources = [];
  #context;
  #box;

  constructor(box) {
    this.#box = box;
    box.innerHTML = CONTROLS;
    element("play").onclick = () => {
      this.#wake();
      if (this.isPlaying) this.#seek(this.#now());
      else this.#play(this.#now() < this.#length || this.#isGrowing ? this.#now() : 0);
      this.#render();
    };
    element("seek").oninput = ({ target }) => {
      const position = Math.round(target.valueAsNumber * RATE);
      if (this.isPlaying) this.#play(position);
      else this.#seek(position);
      this.#render();
    };
    setInterval(() => this.#render(), 100);
  }

  get durationS() {
    return this.#length / RATE;
  }

  // Plays the 16-bit samples of the response of `send(signal)` as they arrive, and calls `onStart` with it at the
  // first. It returns that response once it is complete, or nothing if it was stopped.
  async stream(send, onStart = () => {}) {
    this.stop();
    this.#wake();
    const { signal } = (this.request = new AbortController());
    let response;
    try {
      response = await send(signal);
      for await (const samples of samplesOf(response)) {
        signal.throwIfAborted();
        if (!this.#isGrowing) {
          [this.#parts, this.#length, this.#isGrowing] = [[], 0, true];
          this.#play(0);
          onStart(response);
        }
        this.#parts.push(samples);
        this.#length += samples.length;
        if (this.isPlaying) this.#schedule(samples);
      }
      signal.throwIfAborted();
      return response;
    } catch (error) {
      if (signal.aborted) return;
      throw response ? new Error("The server broke off the speech. See its log, and try again.") : error;
    } finally {
      if (!signal.aborted) this.#endRequest();
    }
  }

  stop() {
    this.#endRequest();
    this.#seek(this.#now());
    this.#render();
  }

  // It also hides the controls.
  clear() {
    this.stop();
    [this.#parts, this.#length, this.#position] = [[], 0, 0];
  }

  #endRequest() {
    this.request?.abort();
    this.request = null;
    if (!this.#isGrowing) return;
    this.#isGrowing = false;
    URL.revokeObjectURL(element("download").href);
    element("download").href = URL.createObjectURL(wav(this.#parts, RATE));
  }

  // Browsers let sound start only from a click or a key.
  #wake() {
    (this.#context ??= new AudioContext({ sampleRate: RATE })).resume();
  }

  #now() {
    if (this.isPlaying) {
      const ahead = Math.max(0, this.#endFrame - this.#context.currentTime * RATE);
      this.#position = Math.max(this.#position, Math.floor(this.#length - ahead));
    }
    return this.#position;
  }

  #play(position) {
    this.#seek(position);
    this.isPlaying = true;
    for (const part of this.#parts) {
      if (position < part.length) this.#schedule(part.subarray(Math.max(position, 0)));
      position -= part.length;
    }
  }

  // It leaves the player paused.
  #seek(position) {
    this.#sources.splice(0).forEach((source) => source.stop());
    [this.#position, this.#endFrame, this.isPlaying] = [position, 0, false];
  }

  #schedule(samples) {
    const buffer = new AudioBuffer({ length: samples.length, sampleRate: RATE });
    buffer.copyToChannel(new Float32Array(samples).map((sample) => sample / 32768), 0);
    const source = new AudioBufferSourceNode(this.#context, { buffer });
    source.connect(this.#context.destination);
    this.#endFrame = Math.max(this.#endFrame, Math.ceil((this.#context.currentTime + 0.05) * RATE));
    source.start(this.#endFrame / RATE);
    this.#endFrame += samples.length;
    this.#sources.push(source);
  }

  #render() {
    const position = this.#now();
    if (this.isPlaying && !this.#isGrowing && position >= this.#length) this.#seek(position);
    this.#box.hidden = !this.#length;
    element("download").hidden = this.#isGrowing;
    element("seek").max = this.durationS;
    element("seek").value = position / RATE;
    element("seek").ariaValueText = clock(position);
    setText("play", this.isPlaying ? "Pause" : "Play");
    setText("time", `${clock(position)} / ${clock(this.#length)}`);
  }
}
