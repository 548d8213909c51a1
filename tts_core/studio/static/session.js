// What the steps share: the folder's state, the calls that change it, and the one player.
import { ask, element, report, setText } from "./page.js";
import { Player } from "./player.js";

export const player = new Player(element("player"));
export const views = []; // functions that show the state
export let state;

export function post(name, fields = {}, signal) {
  return ask(`api/${name}`, { method: "POST", body: JSON.stringify(fields), signal });
}

let numAsked = 0, numShown = 0;
export async function refresh() {
  const number = ++numAsked, answer = await (await post("state")).json();
  if (number < numShown) return; // a later answer has overtaken it
  [state, numShown] = [answer, number];
  render();
}

export const render = () => state && views.forEach((view) => view());

export async function act(name, fields) {
  const answer = await (await post(name, fields)).json();
  await refresh();
  return answer;
}

// Makes an event's handler, which reports any error.
export const handler = (work) => async (event) => {
  if (event.type === "submit") event.preventDefault();
  report("");
  try {
    await work(event);
  } catch (error) {
    report(error.message, true);
  }
};

export const onClick = (id, work) => (element(id).onclick = handler(work));
export const play = (clipId) => player.stream((signal) => post("play", { clip_id: clipId }, signal));
export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

export function duration(seconds) {
  return seconds < 59.5 ? count(Math.round(seconds), "second") : count(Math.round(seconds / 6) / 10, "minute");
}

// Hiding what has the focus would send a keyboard back to the top of the page.
export function show(id, isShown) {
  const node = element(id), hadFocus = node.contains(document.activeElement);
  node.hidden = !isShown;
  if (hadFocus && !isShown) node.closest("section").querySelector("h2").focus();
}

export function say(id, text, isError = false) {
  setText(id, text);
  element(id).classList.toggle("error", isError);
}

const listItem = (text) => Object.assign(document.createElement("li"), { textContent: text });

// Replaces the children only if `items` have changed, so that a poll disturbs neither a menu nor a screen reader.
export function setItems(id, items, make = listItem) {
  const node = element(id), key = JSON.stringify(items);
  if (node.key === key) return;
  node.key = key;
  node.replaceChildren(...items.map(make));
}
