// Recording one take as a WAV file. The microphone is open only meanwhile.
import { wav } from "./player.js";

// These suit a call, but would teach the voice their artefacts.
const UNPROCESSED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false, voiceIsolation: false };
const BEEP_S = 0.1, LEAD_S = 0.3, TAIL_S = 0.3, METER_S = 0.08;
const TROUBLES = {
  NotAllowedError: "The browser may not use the microphone. Allow it beside the address bar, and try again.",
  NotFoundError: "No microphone was found. Plug one in, and try again.",
  OverconstrainedError: "That microphone is gone. Choose another under Microphone.",
  NotReadableError: "The microphone cannot be opened. Close any other program that uses it, and try again.",
};

// The module is fetched now, so that a take can be made while the studio is down.
const context = new AudioContext(), rate = context.sampleRate;
const loading = context.audioWorklet.addModule("static/capture.js").then(() => {
  const capture = new AudioWorkletNode(context, "capture", { channelCount: 1, channelCountMode: "explicit" });
  capture.connect(context.destination); // it adds no sound, but runs only on the way there
  return capture;
});

export async function microphones() {
  const devices = await navigator.mediaDevices.enumerateDevices();
  return devices.filter((each) => each.kind === "audioinput" && each.label);
}

// Records from the beep until a moment after `signal`, since people stop on their last syllable.
// `onLevel` gets the peak in dBFS, and the seconds so far.
export async function record({ deviceId, maxS, signal, onLevel }) {
  const audio = { ...UNPROCESSED, channelCount: 1, deviceId: deviceId ? { exact: deviceId } : undefined };
  const [capture] = await Promise.all([loading, context.resume()]);
  const stream = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    throw new Error(TROUBLES[error.name] ?? `The microphone failed: ${error.message}`);
  });
  const source = context.createMediaStreamSource(stream), parts = [];
  try {
    source.connect(capture);
    beep();
    await new Promise((finish) => {
      let length = -LEAD_S * rate, end = (maxS - TAIL_S) * rate, peak = 1, shownAt = 0;
      stream.getTracks()[0].onended = finish; // it was unplugged
      capture.port.onmessage = ({ data }) => {
        if (signal.aborted) end = Math.min(end, length + TAIL_S * rate);
        if (length >= end) return finish();
        if ((length += data.length) <= 0) return;
        parts.push(data);
        peak = Math.max(peak, ...data.map(Math.abs));
        if (length - shownAt < METER_S * rate) return;
        onLevel(20 * Math.log10(peak / 32767), length / rate);
        [peak, shownAt] = [1, length];
      };
    });
    return wav(parts, rate);
  } finally {
    stream.getTracks().forEach((track) => track.stop());
    source.disconnect();
    context.suspend();
  }
}

function beep() {
  const tone = new OscillatorNode(context, { frequency: 880 });
  tone.connect(new GainNode(context, { gain: 0.1 })).connect(context.destination);
  tone.start();
  tone.stop(context.currentTime + BEEP_S);
}
