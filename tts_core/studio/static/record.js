// Step 1: the check of the microphone, and then one sentence at a time.
import { microphones, record } from "./microphone.js";
import { ask, element, report, setText } from "./page.js";
import {
  act, count, duration, handler, onClick, play, player, refresh, render, say, setItems, show, state, views,
} from "./session.js";

const CHECK = "Say a sentence or two about your day, in your usual voice.";
const UNSAVED = "The take is not saved yet. Start the studio again, and leave this page open.";
const RETRY_MS = 2000;

let isChecking = !sessionStorage.isChecked;
let chosen = null; // the sentence of a retake, or of the take in hand, which no other tab may change
let stopper = null; // while recording
let isBusy = false; // until the take is saved

const sentence = () => chosen ?? state.sentence;

function instruction() {
  if (isChecking) return "First, check the microphone and the room. Press Record, and after the beep:";
  if (sentence() === state.consent) return "First your consent. If you agree, press Record and read after the beep:";
  if (sentence()) return "Press Record, read after the beep, and press Stop:";
  return "There is no sentence to read. Paste a text below.";
}

views.push(() => {
  const lacksConsent = !isChecking && !state.consent, take = state.last_take;
  const used = state.clips.filter((clip) => clip.is_used);
  show("tips", isChecking);
  show("consent-form", lacksConsent);
  show("booth", !lacksConsent);
  show("controls", isChecking || sentence());
  show("skip", !isBusy && (isChecking || sentence() !== state.consent));
  show("last-take", take && !isChecking && !isBusy);
  show("retake", take?.is_used);
  show("keep-take", take && !take.is_used);
  setText("consent-in-english", state.consent_in_english);
  setText("instruction", instruction());
  setText("sentence", isChecking ? CHECK : (sentence() ?? ""));
  element("sentence").lang = isChecking ? "en" : state.language;
  setText("skip", isChecking ? "Skip the check" : "Skip");
  setText("take", stopper ? "Stop" : "Record");
  element("take").classList.toggle("recording", Boolean(stopper));
  element("take").ariaDisabled = isBusy && !stopper;
  const goal = state.speech_s < 120 ? "Aim for two minutes or more." : "That is enough, but more is better.";
  setText("minutes", `${duration(state.speech_s)} so far, in ${count(used.length, "clip")}. ${goal}`);
  element("goal").value = state.speech_s;
  if (!isChecking && state.consent && !sentence()) element("pasting").open = true;
});

async function listen() {
  player.clear();
  say("advice", "");
  stopper = new AbortController();
  render();
  const onLevel = (level, seconds) => {
    element("level").value = level;
    setText("clock", `${Math.floor(seconds)} s`);
  };
  try {
    const deviceId = element("microphone").value;
    return await record({ deviceId, maxS: state.limits.take_s, signal: stopper.signal, onLevel });
  } finally {
    stopper = null;
    element("level").value = element("level").min;
    setText("clock", "");
    render();
    listMicrophones(); // their names are known once one may be used
  }
}

// The take exists only here until the studio has it, so this waits for a studio that has been closed.
async function judged(body, text) {
  say("advice", "Checking…");
  while (true) {
    try {
      return await (await ask(`api/take?${new URLSearchParams({ sentence: text })}`, { method: "POST", body })).json();
    } catch (error) {
      say("advice", error.status ? "" : UNSAVED, true);
      if (error.status) throw error;
      await new Promise((wake) => setTimeout(wake, RETRY_MS));
    }
  }
}

function setChecking(value) {
  isChecking = value;
  sessionStorage.isChecked = value ? "" : "yes";
  render();
  element(state.consent || value ? "take" : "consent").focus();
}

async function check() {
  const advice = await judged(await listen(), "");
  if (advice.length) return say("advice", `${advice.join(" ")} Then check again, or skip the check.`, true);
  say("advice", "The microphone and the room sound good.");
  setChecking(false);
}

async function take() {
  chosen = sentence();
  const advice = await judged(await listen(), chosen);
  await refresh();
  const { is_used: isGood } = state.last_take;
  if (isGood) chosen = null;
  say("advice", (isGood ? ["Saved.", ...advice] : [...advice, "Please read it again."]).join(" "), !isGood);
}

async function listMicrophones() {
  const menu = element("microphone"), wanted = localStorage.microphone;
  const found = (await microphones()).map((each) => [each.label, each.deviceId]);
  const option = ([label, id]) => new Option(label, id, false, id === wanted);
  setItems("microphone", [["The system's choice", ""], ...found], option);
  menu.onchange = () => (localStorage.microphone = menu.value);
}

function turnTo(text) {
  chosen = text;
  say("advice", "");
  render();
  element("take").focus();
}

onClick("take", async () => {
  if (isBusy) return stopper?.abort();
  isBusy = true;
  await (isChecking ? check() : take()).finally(() => {
    isBusy = false;
    if (chosen === state.sentence) chosen = null;
    render();
  });
});
onClick("skip", async () => {
  if (isChecking) setChecking(false);
  else await act("skip", { sentence: sentence() });
  turnTo(null);
});
onClick("replay", () => play(state.last_take.id));
onClick("retake", () => turnTo(state.last_take.draft));
onClick("keep-take", async () => {
  await act("correct", { clip_id: state.last_take.id, text: state.last_take.draft, keep: true });
  turnTo(null);
});
onClick("check-again", () => isBusy || setChecking(true));
element("consent-form").onsubmit = handler(async () => {
  await act("consent", { text: element("consent").value });
  turnTo(null);
});
element("paste-form").onsubmit = handler(async () => {
  report(`${count(await act("paste", { text: element("pasted").value }), "sentence")} to read.`);
  element("pasted").value = "";
  element("pasting").open = false;
  if (!isBusy) turnTo(null);
});
addEventListener("beforeunload", (event) => isBusy && event.preventDefault());
addEventListener("hashchange", () => stopper?.abort());
listMicrophones();
