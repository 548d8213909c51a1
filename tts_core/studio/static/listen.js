// Step 4: hearing a version of the voice, and taking it away.
import { ask, element, report, skippedIn, submitsOnControlEnter } from "./page.js";
import { handler, onClick, play, player, post, render, setItems, show, state, views } from "./session.js";

const MAX_ORIGINALS = 50;
const DATE = new Intl.DateTimeFormat("en", { dateStyle: "medium", timeStyle: "short" });
const menu = element("version");
const chosen = () => state.versions.find((each) => each.name === menu.value);

views.push(() => {
  show("no-voice", !state.versions.length);
  show("voice", state.versions.length);
  const label = (version, index) => `Version ${index + 1}, ${DATE.format(1000 * version.exported_at)}`;
  const versions = state.versions.map((each, index) => [label(each, index), each.name]);
  setItems("version", versions.reverse(), (option) => new Option(...option));
  const originals = state.clips.filter((clip) => clip.is_used).slice(0, MAX_ORIGINALS);
  setItems("original", originals.map((clip) => [clip.text, clip.id]), (option) => new Option(...option));

  const scores = chosen()?.scores ?? [];
  const none = state.training.status === "running" ? "The scores are on their way." : "This version has no scores.";
  setItems("scores", scores.length ? scores : [none]);
});

async function speak(input) {
  const path = `versions/${encodeURIComponent(menu.value)}/v1/audio/speech`;
  const body = JSON.stringify({ input, response_format: "pcm" });
  report("Waiting for the first audio…");
  await player.stream(
    (signal) => ask(path, { method: "POST", body, signal }),
    (response) => report(`This is the synthetic voice.${skippedIn(response)}`),
  );
}

async function download(forPiper) {
  const name = `${chosen().title}-${forPiper ? "piper" : "bundle"}`;
  report(forPiper ? "Converting the voice, which may take a minute…" : "Packing the voice…");
  const href = URL.createObjectURL(await (await post("download", { version: menu.value, for_piper: forPiper })).blob());
  Object.assign(document.createElement("a"), { href, download: `${name}.zip` }).click();
  report(`Unpack ${name}.zip, and give ${name}${forPiper ? "/voice.onnx to Piper" : " to tts-core"} as --model.`);
}

menu.onchange = render;
element("speak-form").onsubmit = handler(() => speak(element("text").value));
submitsOnControlEnter(element("text"));
onClick("hear-voice", () => speak(element("original").selectedOptions[0]?.text ?? ""));
onClick("hear-speaker", async () => {
  if (await play(element("original").value)) report("This is the speaker's own recording.");
});
onClick("for-piper", () => download(true));
onClick("as-bundle", () => download(false));
