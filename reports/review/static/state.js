// The page's state. Only `updateState` changes it, and the DOM is a function of it:
//
//   keys, clicks, polling → navigation.js, writes.js → updateState → subscribers render

export const DEFAULT_FILTERS = { list: "crash", status: "", level: "", vehicle: "", from: "", to: "" };

const STORAGE_KEY = "virem-review";
/** These survive a reload. They are kept per tab, so that two reviewers never share a draft. */
const PERSISTENT_KEYS = ["filters", "anchorId", "drafts", "undoStack", "reviewer"];

export const state = {
  /** "review", "claims" or "fleet", once the URL has been read. */
  page: null,
  /** The response of /api/queue, without its events. */
  scan: null,
  /** Counts the changes on the server that this page has loaded. */
  dataVersion: 0,
  /** Every event's row by id, in queue order. */
  rows: new Map(),
  filters: DEFAULT_FILTERS,
  /** The ids that passed the filters. An event keeps its position here when it gets a verdict. */
  visibleIds: [],
  /** The last event that the reviewer chose. Clearing a filter returns to it. */
  anchorId: null,
  /** The event on screen, which is the only one that can be written to, and its review. */
  event: null,
  review: null,
  /** The last verdict revision of that event that the reviewer is known to have seen. */
  acknowledgedRevision: 0,
  /** The id of the event that is being fetched to replace it. */
  loadingId: null,
  /** False until the event has been on screen for long enough to be seen. */
  armed: false,
  saving: false,
  editingNote: false,
  /** Unsent notes by event id, each with the revision of the note that it replaces. */
  drafts: {},
  /** This tab's verdicts as { eventId, revision }, the latest last. */
  undoStack: [],
  reviewer: localStorage.reviewer ?? null,
  /** The response of /api/claims, and the claim that the form is editing. */
  claims: [],
  editedClaim: null,
  /** The outcome of the last action, as { text, failed }. */
  message: null,
  /** A lasting fault: the connection is lost, or the report cannot be written. */
  problem: null,
  ...JSON.parse(sessionStorage.getItem(STORAGE_KEY)),
};

const subscribers = [];

/** Call `render(state)` whenever one of the properties named in `keys` changes. */
export function subscribe(keys, render) {
  subscribers.push({ keys, render });
}

export function updateState(patch) {
  const changedKeys = Object.keys(patch).filter((key) => patch[key] !== state[key]);
  Object.assign(state, patch);
  for (const { keys, render } of subscribers) {
    if (keys.some((key) => changedKeys.includes(key))) render(state);
  }
}

export function showMessage(text, failed = false) {
  updateState({ message: { text, failed } });
}

export function showError(error) {
  showMessage(error.message, true);
}

subscribe(PERSISTENT_KEYS, () => {
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify(Object.fromEntries(PERSISTENT_KEYS.map((key) => [key, state[key]]))));
});
