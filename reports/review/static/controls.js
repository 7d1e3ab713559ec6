// Keyboard shortcuts and buttons.

import { fetchResponse } from "./api.js";
import { cycleZoom } from "./chart.js";
import { createElement, getElement } from "./dom.js";
import { moveBy } from "./navigation.js";
import { showError, showMessage, state, updateState } from "./state.js";
import { editDraft, giveVerdict, saveNote, undoVerdict } from "./writes.js";

/** After a key that is no shortcut, someone is typing text. Writes wait for this long a pause. */
const TYPING_TIMEOUT_MS = 1000;
const VERDICT_KEYS = { 1: "L1", 2: "L2", 3: "L3", 4: "L4", c: "crash", m: "near-crash", n: "normal", x: "unreviewed" };

const note = getElement("note");
const MOVE_KEYS = { j: 1, arrowdown: 1, k: -1, arrowup: -1 };
const REVIEW_SHORTCUTS = {
  ...Object.fromEntries(Object.entries(MOVE_KEYS).map(([key, offset]) => [key, () => moveBy(offset)])),
  ...Object.fromEntries(Object.entries(VERDICT_KEYS).map(([key, verdict]) => [key, () => giveVerdict(verdict)])),
  u: undoVerdict,
  t: () => note.focus(),
  z: cycleZoom,
  v: () => getElement("video-link")?.click(),
  g: () => getElement("map-link")?.click(),
};
const GLOBAL_SHORTCUTS = {
  f: () => getElement(state.page === "fleet" ? "to-review" : "to-fleet").click(),
  "?": () => getElement("keys").showModal(),
};

let typingUntil = 0;

const runAction = (action) => Promise.try(action).catch(showError);

function handleKey(keyEvent) {
  const { target, timeStamp, repeat } = keyEvent;
  const key = keyEvent.key?.toLowerCase() ?? "";
  if (keyEvent.ctrlKey || keyEvent.metaKey || keyEvent.altKey || document.querySelector("dialog[open]")) return;
  if (target.matches("input, select, textarea")) return handleFieldKey(keyEvent, key);
  if (repeat && target.matches("#bar button")) keyEvent.preventDefault(); // A held Enter clicks once.
  const action = GLOBAL_SHORTCUTS[key] ?? (state.page === "review" && REVIEW_SHORTCUTS[key]);
  const isTyping = timeStamp < typingUntil;
  if (key.length === 1 && key !== " " && (!action || isTyping)) typingUntil = timeStamp + TYPING_TIMEOUT_MS;
  if (!action) return;
  keyEvent.preventDefault();
  if (isTyping && key.length === 1) return showMessage("Ignored keys that look like text. Press T to type a note.", true);
  if (!repeat || key in MOVE_KEYS) runAction(action);
}

function handleFieldKey(keyEvent, key) {
  const isSubmit = key === "enter" && !keyEvent.isComposing && !keyEvent.shiftKey;
  if (!isSubmit && key !== "escape") return;
  keyEvent.target.blur();
  if (isSubmit && keyEvent.target === note) {
    keyEvent.preventDefault();
    runAction(saveNote);
  }
}

/** Run `action` on a click. The second click of a double-click would reach the next event. */
function bindButton(button, action) {
  button.addEventListener("click", ({ detail: clickCount }) => {
    if (clickCount > 0) button.blur(); // Otherwise the space bar would click it again.
    if (clickCount <= 1) runAction(action);
  });
  return button;
}

async function downloadIncident() {
  const download = `${state.event.id}.pdf`;
  showMessage(`Writing ${download}…`);
  const response = await fetchResponse(`events/${state.event.id}/incident`, {});
  createElement("a", { href: URL.createObjectURL(await response.blob()), download }).click();
  showMessage(`Downloaded ${download}.`);
}

function createVerdictButton([key, verdict]) {
  const title = verdict === "unreviewed" ? "unsure" : verdict;
  const properties = { type: "button", value: verdict, className: verdict };
  const button = createElement("button", properties, `${title} `, createElement("kbd", {}, key.toUpperCase()));
  return bindButton(button, () => giveVerdict(verdict));
}

getElement("verdicts").append(...Object.entries(VERDICT_KEYS).map(createVerdictButton));
bindButton(getElement("undo"), undoVerdict);
bindButton(getElement("save-note"), saveNote);
bindButton(getElement("download-incident"), downloadIncident);
bindButton(getElement("show-keys"), GLOBAL_SHORTCUTS["?"]);
// Starting a note cancels a pending move, so the event cannot change under the caret.
note.addEventListener("focus", () => updateState({ editingNote: true, loadingId: null }));
note.addEventListener("blur", () => updateState({ editingNote: false }));
note.addEventListener("input", () => editDraft(note.value));
getElement("reviewer").addEventListener("input", ({ target }) => {
  localStorage.reviewer = target.value;
  updateState({ reviewer: target.value });
});
addEventListener("keydown", handleKey);
