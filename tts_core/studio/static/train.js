// Step 3: one button, which starts, stops or resumes the recipe.
import { asSentence, element, report, setText } from "./page.js";
import { act, count, duration, onClick, say, setItems, show, state, views } from "./session.js";

const ENOUGH_S = 30;
const HOPELESS = "These recordings are unlikely to give a usable voice, for the reasons below.";

const about = (seconds) => `about ${count(Math.max(1, Math.round(seconds / 60)), "minute")}`;

function outlook({ expected_s: expectedS }) {
  if (!state.speech_s) return "There is nothing to train on yet. Record some sentences first.";
  const warning = state.speech_s < ENOUGH_S ? " That is too little for a good voice: aim for two minutes." : "";
  const keeps = state.versions.length ? " It makes a new version, and keeps the last." : "";
  return `You have ${duration(state.speech_s)} of speech.${warning} Training takes ${about(expectedS)}.${keeps}`;
}

function failure({ cause, has_voice: hasVoice, is_hopeless: isHopeless }) {
  if (isHopeless) return HOPELESS;
  return `${hasVoice ? "The voice is ready, but testing it failed." : "Training failed."} ${asSentence(cause)}`;
}

function described(training) {
  switch (training.status) {
    case "running":
      return [`${training.phase}… You may close this page, and come back later.`, "Stop"];
    case "elsewhere":
      return ["A terminal is training in this folder. Its voice will appear under Listen.", "Train"];
    case "failed":
      return [failure(training), "Try again"];
    case "stopped":
      if (training.can_resume) return ["Training was stopped. What it had saved is kept.", "Resume"];
      return [outlook(training), "Train"];
    case "done":
      return [`The voice is ready. Training again makes a new version, and keeps this one.`, "Train again"];
    default:
      return [outlook(training), "Train"];
  }
}

views.push(() => {
  const { training } = state, isRunning = training.status === "running", [text, label] = described(training);
  say("training", text, training.status === "failed");
  setText("start", label);
  element("start").classList.toggle("primary", !isRunning && training.status !== "done");
  element("start").ariaDisabled = !isRunning && (!state.speech_s || training.status === "elsewhere");
  show("running", isRunning);
  show("insist", training.is_hopeless);
  show("to-listen", state.versions.length);
  show("judged", training.verdict.length);
  show("logged", training.log);
  setItems("verdict", training.verdict);
  setText("log", training.log);
  if (!isRunning) return;
  setText("time-left", `Time left: ${about(training.left_s)}`);
  element("progress").value = training.share;
});

onClick("start", async () => {
  if (state.training.status !== "running") return act("train", { insist: false });
  await act("stop-training");
  report("Training saves its work, and stops.");
});
onClick("insist", () => act("train", { insist: true }));
