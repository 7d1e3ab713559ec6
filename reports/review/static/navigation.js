// Actions that read: loading the queue, opening events, filtering, and following the server.

import { fetchJson } from "./api.js";
import { getList, passesFilters } from "./filters.js";
import { parseLocation } from "./location.js";
import { showError, state, updateState } from "./state.js";

/** A verdict key that arrives sooner after an event appears was not a response to that event. */
const ARMING_DELAY_MS = 250;

let prefetched = {};
let armingTimer;

const fetchEvent = (eventId) => fetchJson(`events/${encodeURIComponent(eventId)}`);

/** Return the ids of the `rows` that pass `filters`, or that `keptIds` has. */
function selectIds(rows, filters, keptIds = []) {
  const kept = new Set(keptIds);
  return [...rows.values()].filter((row) => kept.has(row.id) || passesFilters(row, filters)).map((row) => row.id);
}

/** Return the next visible event after `eventId` that has no verdict, wrapping around. */
export function findNextUnreviewed(eventId) {
  const isUnreviewed = (id) => id !== eventId && !state.rows.get(id).verdict;
  return state.visibleIds.slice(state.visibleIds.indexOf(eventId) + 1).find(isUnreviewed) ?? state.visibleIds.find(isUnreviewed);
}

export async function loadQueue() {
  const { events, ...scan } = await fetchJson("queue");
  const rows = new Map(events?.map((row) => [row.id, row]));
  prefetched = {};
  updateState({
    scan: { ...scan, finished: Boolean(events) },
    rows,
    visibleIds: selectIds(rows, state.filters, state.visibleIds),
    reviewer: state.reviewer ?? scan.login,
    dataVersion: state.dataVersion + 1,
  });
}

/** Show the page, the filters and the event that the URL fragment names. */
export async function applyLocation() {
  const { page, filters, eventId } = parseLocation(location.hash);
  if (page !== "review") return updateState({ page, message: null });
  const row = state.rows.get(eventId);
  const isSameQueue = JSON.stringify(filters) === JSON.stringify(state.filters);
  if (row && !(isSameQueue && state.visibleIds.includes(eventId))) filters.list = getList(row);
  const keptIds = isSameQueue && filters.list === state.filters.list ? state.visibleIds : [];
  const visibleIds = selectIds(state.rows, filters, [...keptIds, eventId]);
  // The event of an earlier visit must not take a verdict while the requested one loads.
  const event = state.page === page || state.event?.id === eventId ? state.event : null;
  updateState({ page, filters, visibleIds, event, loadingId: eventId, message: null });
  if (!eventId) return openFirstEvent();
  await openEvent(eventId).catch(async (error) => {
    if (error.status === 404) await openFirstEvent();
    throw error;
  });
}

export function setFilters(filters) {
  updateState({ filters, visibleIds: selectIds(state.rows, filters) });
  return openFirstEvent();
}

async function openFirstEvent() {
  const { visibleIds, anchorId } = state;
  const eventId = visibleIds.includes(anchorId) ? anchorId : (findNextUnreviewed(null) ?? visibleIds[0]);
  if (!eventId) return updateState({ event: null, review: null, loadingId: null });
  return openEvent(eventId, anchorId ?? eventId);
}

export async function moveBy(offset) {
  const eventId = state.visibleIds[state.visibleIds.indexOf(state.loadingId ?? state.event?.id) + offset];
  if (eventId) await openEvent(eventId);
}

/** Fetch and show an event, unless another is requested, or a note is begun, before it arrives. */
export async function openEvent(eventId, anchorId = eventId) {
  if (eventId === state.event?.id) return updateState({ loadingId: null, anchorId });
  updateState({ loadingId: eventId });
  try {
    const cached = prefetched.eventId === eventId && (await prefetched.response);
    const { review, ...event } = cached || (await fetchEvent(eventId));
    if (state.loadingId !== eventId) return;
    updateState({ event, review, anchorId, acknowledgedRevision: review.verdictRevision, armed: false });
    mergeStatuses([review.status]);
  } finally {
    if (state.loadingId === eventId) updateState({ loadingId: null });
  }
  clearTimeout(armingTimer);
  armingTimer = setTimeout(updateState, ARMING_DELAY_MS, { armed: true });
  const nextId = findNextUnreviewed(eventId);
  prefetched = nextId ? { eventId: nextId, response: fetchEvent(nextId).catch(() => null) } : {};
}

/** Take in an event's review from the server, unless a later one is already on screen. */
export function mergeReview(review) {
  const isShown = review.status.id === state.event?.id;
  const getRevision = ({ verdictRevision, noteRevision }) => Math.max(verdictRevision, noteRevision);
  if (isShown && getRevision(review) < getRevision(state.review)) return;
  mergeStatuses([review.status]);
  if (isShown) updateState({ review });
}

function mergeStatuses(statuses) {
  const rows = new Map(state.rows);
  for (const status of statuses) {
    if (rows.has(status.id)) rows.set(status.id, { ...rows.get(status.id), ...status });
    if (prefetched.eventId === status.id) prefetched = {};
  }
  updateState({ rows });
}

export async function reloadReview(eventId) {
  mergeReview(await fetchJson(`events/${eventId}/review`));
}

/** Take in what colleagues and scans have done. The event on screen is updated, never replaced. */
export async function pollChanges() {
  const { scanKey, revision, events, publishError } = await fetchJson(`changes?after=${state.scan.revision}`);
  updateState({ problem: publishError && `Every verdict is kept, but the report is out of date. ${publishError}` });
  if (scanKey !== state.scan.scanKey) {
    await loadQueue();
    if (state.event) await reloadEvent(state.event.id);
  } else if (revision !== state.scan.revision) {
    mergeStatuses(events);
    updateState({
      scan: { ...state.scan, revision },
      visibleIds: selectIds(state.rows, state.filters, state.visibleIds),
      dataVersion: state.dataVersion + 1,
    });
    if (events.some(({ id }) => id === state.event?.id)) await reloadReview(state.event.id);
  }
  if (state.page === "review" && !state.event && !state.loadingId) await openFirstEvent().catch(showError);
}

async function reloadEvent(eventId) {
  const { review, ...event } = await fetchEvent(eventId);
  if (state.event?.id === eventId && JSON.stringify(event) !== JSON.stringify(state.event)) updateState({ event });
  mergeReview(review);
}
