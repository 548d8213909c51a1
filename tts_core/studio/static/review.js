// Step 2: the clips that are left out or in doubt.
import { asSentence, element, report, setText } from "./page.js";
import { act, count, handler, play, render, state, views } from "./session.js";

const list = element("clips");

function rowOf(clip) {
  const row = element("clip").content.firstElementChild.cloneNode(true), form = row.firstElementChild;
  const { text, keep, ...controls } = Object.fromEntries([...form.elements].map((each) => [each.name, each]));
  row.key = JSON.stringify(clip);
  form.ariaLabel = clip.id;
  form.querySelector("label span").textContent = `The words of ${clip.id} (${clip.seconds.toFixed(1)} s)`;
  if (clip.doubt) form.querySelector(".doubt").textContent = asSentence(clip.doubt);
  else form.querySelector(".doubt").remove();
  Object.assign(text, { value: clip.text || clip.draft, lang: state.language });
  keep.hidden = !clip.doubt;

  async function change(name, fields, done) {
    const place = [...list.children].indexOf(row);
    await act(name, { clip_id: clip.id, ...fields });
    report(`${done} ${clip.id}.`);
    (list.children[place]?.querySelector("textarea") ?? element("review-heading")).focus();
  }
  controls.play.onclick = handler(() => play(clip.id));
  controls.delete.onclick = handler(() => confirm(`Delete ${clip.id}?`) && change("delete", {}, "Deleted"));
  form.onsubmit = handler(({ submitter }) => {
    return change("correct", { text: text.value, keep: submitter === keep }, submitter === keep ? "Kept" : "Saved");
  });
  text.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    form.requestSubmit();
  };
  return row;
}

// A row whose clip is unchanged stays in place, with its focus and whatever has been typed.
function showRows(clips) {
  const keys = clips.map((clip) => JSON.stringify(clip)), wanted = new Set(keys);
  [...list.children].filter((row) => !wanted.has(row.key)).forEach((row) => row.remove());
  clips.forEach((clip, index) => {
    if (list.children[index]?.key !== keys[index]) list.insertBefore(rowOf(clip), list.children[index] ?? null);
  });
  while (list.children.length > clips.length) list.lastElementChild.remove();
}

views.push(() => {
  const doubted = state.clips.filter((clip) => clip.doubt), total = count(state.clips.length, "clip");
  const help = "Correct the words and save them, or press Keep to train on a clip whatever the checks say.";
  const calm = `None of ${total} is in doubt. Training checks them again, and lists here what it finds.`;
  setText("num-doubts", doubted.length ? ` (${doubted.length})` : "");
  if (!state.clips.length) setText("review-summary", "There are no clips yet.");
  else if (!doubted.length) setText("review-summary", calm);
  else setText("review-summary", `Left out or in doubt: ${doubted.length} of ${total}. ${help}`);
  showRows(element("show-all").checked ? state.clips : doubted);
});
element("show-all").onchange = render;
