// What both pages need: their elements, the line of status, and requests whose errors are sentences.
export const element = (id) => document.getElementById(id);

// A screen reader announces a text each time that it is set.
export function setText(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

export function report(message, isError = false) {
  setText("status", message);
  element("status").classList.toggle("error", isError);
}

export const asSentence = (message) => `${message[0].toUpperCase()}${message.slice(1)}`.replace(/[^.?!]$/, "$&.");

// An error has the response's status, or none if there was no response.
export async function ask(path, options) {
  const response = await fetch(path, options).catch(() => {
    const { command } = document.body.dataset;
    throw new Error(`The server does not answer. Check that ${command} is running, and try again.`);
  });
  if (response.ok) return response;
  const answer = await response.json().catch(() => null); // a proxy's is not JSON
  const message = answer?.error?.message ?? `the server failed with status ${response.status}: see its log`;
  throw Object.assign(new Error(asSentence(message)), { status: response.status });
}

export function skippedIn(response) {
  const words = response.headers.get("x-skipped-words")?.split(",");
  const shown = words?.map((word) => (word[0] === "+" ? `and ${word.slice(1)} more` : decodeURIComponent(word)));
  return shown ? ` This voice cannot read these words, so they are left out: ${shown.join(", ")}.` : "";
}

export function submitsOnControlEnter(field) {
  field.onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) field.form.requestSubmit();
  };
}
