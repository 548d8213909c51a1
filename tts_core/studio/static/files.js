// Step 1, for recordings that the user already has.
import { asSentence, ask, element, report } from "./page.js";
import { act, count, handler, onClick, say, show, state, views } from "./session.js";

let isSending = false, wasAdding = false;

views.push(() => {
  const { status, cause, names } = state.incoming, files = count(names.length, "file");
  const isWaiting = names.length > 0 && status !== "running" && !isSending;
  show("add-files", isWaiting);
  show("discard-files", isWaiting);
  show("stop-adding", status === "running");
  if (status === "running") say("incoming", `Adding ${files}. A long recording may take about as long as it lasts.`);
  else if (isWaiting && cause) say("incoming", `${files} could not be added. ${asSentence(cause)}`, true);
  else if (isWaiting) say("incoming", `Still to be added: ${files}.`);
  else say("incoming", wasAdding ? "The files have been added. Look through them under Review." : "");
  if (status === "running") wasAdding = true;
  if (names.length) element("adding").open = true;
});

async function send(file) {
  const limit = state.limits.file_bytes;
  if (file.size > limit) throw new Error(`${file.name} is over the limit of ${limit / 1e9} GB. Split it.`);
  await file.slice(0, 1).arrayBuffer().catch(() => {
    throw new Error(`${file.name} cannot be read. If it is a folder, drop the files that are in it.`);
  });
  await ask(`api/file?${new URLSearchParams({ name: file.name })}`, { method: "POST", body: file });
}

async function add(files) {
  const troubles = [];
  isSending = true;
  for (const [index, file] of files.entries()) {
    report(`Copying file ${index + 1} of ${files.length}…`);
    await send(file).catch((error) => troubles.push(error.message));
  }
  isSending = false;
  report([...new Set(troubles)].join("\n"), true);
  if (troubles.length === files.length) return;
  await act("add-files");
  element("incoming").scrollIntoView({ block: "nearest" });
}

element("files").onchange = handler(({ target }) => add([...target.files]).finally(() => (target.value = "")));
const hasFiles = (event) => event.dataTransfer.types.includes("Files");
ondragover = (event) => void (hasFiles(event) && event.preventDefault());
ondrop = (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  location.hash = "record";
  handler(() => add([...event.dataTransfer.files]))(event);
};
onClick("add-files", () => act("add-files"));
onClick("stop-adding", () => act("stop-adding"));
onClick("discard-files", () => {
  wasAdding = false;
  return act("discard-files");
});
addEventListener("beforeunload", (event) => isSending && event.preventDefault());
