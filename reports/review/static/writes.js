// Actions that write: verdicts, notes and undo. Each applies to the event that is on screen when
// it is requested. None is ever queued, and navigation never writes.

import { fetchJson } from "./api.js";
import { findNextUnreviewed, mergeReview, openEvent, reloadReview } from "./navigation.js";
import { showMessage, state, updateState } from "./state.js";

const nameEvent = (event) => `${event.vehicle ?? event.trip} at ${event.time}`;
const nameVerdict = (verdict) => (verdict === "unreviewed" ? "unsure" : verdict);

/** Settles when the write in progress has. */
let pendingWrite = Promise.resolve();

export const canJudge = ({ event, armed, saving, loadingId }) => Boolean(event) && armed && !saving && !loadingId;

export async function giveVerdict(verdict) {
  if (!state.event) return;
  if (!canJudge(state)) return showMessage(`Ignored "${nameVerdict(verdict)}": wait until the event is ready.`, true);
  const { event, acknowledgedRevision } = state;
  const draft = state.drafts[event.id];
  await runExclusively(async () => {
    if (draft) await postNote(event.id, draft);
    const revision = await postRecord(event.id, "verdicts", { verdict, revision: acknowledgedRevision });
    acknowledgeRevision(event.id, revision);
    updateState({ undoStack: [...state.undoStack, { eventId: event.id, revision }] });
    showMessage(`Saved: ${nameEvent(event)} is ${nameVerdict(verdict)}.`);
  });
  const isIdle = state.event?.id === event.id && !state.loadingId && !state.editingNote && !state.drafts[event.id];
  const nextId = verdict !== "unreviewed" && isIdle && findNextUnreviewed(event.id);
  if (nextId) await openEvent(nextId);
}

/** Return to the event of this tab's last verdict, and restore the verdict before it. */
export async function undoVerdict() {
  if (state.saving) return showMessage("Ignored undo: the last verdict is still being saved.", true);
  if (!state.undoStack.length) return showMessage("Nothing to undo.");
  const { eventId, revision } = state.undoStack.at(-1);
  const dropLast = () => updateState({ undoStack: state.undoStack.slice(0, -1) });
  await runExclusively(async () => {
    await openEvent(eventId);
    const { event } = state;
    if (event?.id !== eventId) return showMessage("Undo was cancelled.");
    acknowledgeRevision(eventId, await postRecord(eventId, "undo", { revision }));
    dropLast();
    showMessage(`Undone: ${nameEvent(event)} is ${state.rows.get(eventId)?.verdict ?? "unreviewed"} again.`);
  }).catch((error) => {
    if (error.status === 404 || error.status === 409) dropLast(); // It can never succeed.
    throw error;
  });
}

export function editDraft(text) {
  const { event, review, drafts } = state;
  const revision = drafts[event.id]?.revision ?? review.noteRevision;
  setDraft(event.id, text === review.note ? null : { text, revision });
  showMessage(state.drafts[event.id] ? "This note is unsent. Press Enter to save it." : "");
}

export async function saveNote() {
  const { event } = state;
  const text = state.drafts[event?.id]?.text;
  if (text === undefined) return;
  while (state.saving) await pendingWrite;
  const draft = state.drafts[event.id];
  if (!draft) return;
  await runExclusively(() => postNote(event.id, { ...draft, text }));
  showMessage(`Saved the note on ${nameEvent(event)}.`);
}

function setDraft(eventId, draft) {
  const { [eventId]: _, ...otherDrafts } = state.drafts;
  updateState({ drafts: draft ? { ...otherDrafts, [eventId]: draft } : otherDrafts });
}

async function postNote(eventId, draft) {
  const isUnchanged = state.event?.id === eventId && draft.text.trim() === state.review.note;
  if (isUnchanged) return setDraft(eventId, null);
  const revision = await postRecord(eventId, "notes", draft);
  const text = state.drafts[eventId]?.text ?? draft.text; // The reviewer may have typed on.
  setDraft(eventId, text === draft.text ? null : { text, revision });
}

async function runExclusively(write) {
  updateState({ saving: true, message: { text: "Saving…" } });
  const result = write().finally(() => updateState({ saving: false }));
  pendingWrite = result.catch(() => {});
  await result;
}

function acknowledgeRevision(eventId, revision) {
  if (state.event?.id === eventId) updateState({ acknowledgedRevision: revision });
}

/** POST a record and resolve to its revision. */
async function postRecord(eventId, route, body) {
  try {
    const { revision, review } = await fetchJson(`events/${eventId}/${route}`, { ...body, reviewer: state.reviewer });
    mergeReview(review);
    return revision;
  } catch (error) {
    if (error.status === 409) error.message = await resolveConflict(eventId, route);
    error.message = `Not saved. ${error.message}`;
    throw error;
  }
}

/** Show the colleague's record, so that repeating the action overrules it. Resolve to the message. */
async function resolveConflict(eventId, route) {
  await reloadReview(eventId);
  if (state.event?.id !== eventId) return `A colleague has just changed ${nameEvent(state.rows.get(eventId))}.`;
  const { history, status, verdictRevision, noteRevision } = state.review;
  const { author } = history.findLast(({ kind }) => (kind === "note") === (route === "notes"));
  if (route === "notes") {
    if (state.drafts[eventId]) setDraft(eventId, { ...state.drafts[eventId], revision: noteRevision });
    return `${author} has just changed the note. Save yours again to replace it.`;
  }
  acknowledgeRevision(eventId, verdictRevision);
  const change = status.verdict ? `judged this ${status.verdict}` : "taken this verdict back";
  return `${author} has just ${change}. Give your verdict again to overrule that.`;
}
