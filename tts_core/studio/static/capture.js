// Runs on the audio thread, and hands the microphone's samples to the page.
class Capture extends AudioWorkletProcessor {
  process([[samples]]) {
    if (samples) this.port.postMessage(Int16Array.from(samples, (each) => Math.max(-1, Math.min(1, each)) * 32767));
    return true;
  }
}
registerProcessor("capture", Capture);
