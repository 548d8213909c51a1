// Moving between the four steps, and following the folder, which another tab or a terminal may change.
import { element, report, setText } from "./page.js";
import { player, refresh, state, views } from "./session.js";
import "./record.js";
import "./files.js";
import "./review.js";
import "./train.js";
import "./listen.js";

const POLL_MS = 2000;
const sections = [...document.querySelectorAll("section")], links = document.querySelectorAll("nav a");

function showStep() {
  const current = sections.find((each) => `#${each.dataset.step}` === location.hash) ?? sections[0];
  sections.forEach((each) => (each.hidden = each !== current));
  links.forEach((link, index) => (link.ariaCurrent = sections[index] === current ? "step" : null));
  const heading = current.querySelector("h2");
  document.title = `${heading.textContent} · Studio`;
  return heading;
}

let lastError;
async function poll() {
  try {
    if (!document.hidden) await refresh();
    if (element("status").textContent === lastError) report("");
  } catch (error) {
    report((lastError = error.message), true);
  }
  setTimeout(poll, POLL_MS);
}

views.unshift(() => {
  element("main").hidden = false; // no control can work before the state is known
  setText("name", state.name);
});
onhashchange = () => {
  player.clear();
  report("");
  showStep().focus();
};
showStep();
poll();
