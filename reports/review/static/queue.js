// Renders the queue: its filters, its progress, and a virtual list of the rows in view.

import { createElement, formatNumber, getElement, setValue } from "./dom.js";
import { getLevel, getList } from "./filters.js";
import { buildQueueLink } from "./location.js";
import { setFilters } from "./navigation.js";
import { DEFAULT_FILTERS, showError, state, subscribe } from "./state.js";

const ROW_HEIGHT_PX = 58;
const OVERSCAN_ROWS = 5;
const LEVELS = ["L1", "L2", "L3", "L4", "crash"];
const BADGE_LABELS = { "near-crash": "near", "sensor-fault": "fault", normal: "no" };
const LIST_TITLES = { crash: "Likely crashes", "near-crash": "Near-crashes", "sensor-fault": "Sensor faults" };

const form = getElement("filters");
const list = getElement("list");
const collator = new Intl.Collator("en", { numeric: true });

export function createBadge(row) {
  const level = getLevel(row);
  const title = row.verdict ? `Judged ${level}` : `Estimated by the model: ${level}`;
  return createElement("span", { className: `level ${level}`, title }, BADGE_LABELS[level] ?? level);
}

function renderFilters({ rows, filters }) {
  const allRows = [...rows.values()];
  const levels = new Set([filters.level, ...allRows.map(getLevel)]);
  const vehicles = new Set([filters.vehicle, ...allRows.map((row) => row.vehicle)].filter(Boolean));
  setOptions(form.elements.level, LEVELS.filter((level) => levels.has(level)));
  setOptions(form.elements.vehicle, [...vehicles].sort(collator.compare));
  for (const [name, value] of Object.entries(filters)) setValue(form.elements[name], value);
  const hasDates = allRows.some((row) => row.date) || filters.from || filters.to;
  for (const label of form.querySelectorAll(".date")) label.hidden = !hasDates;
  getElement("clear-filters").hidden = Object.entries(filters).every(([name, value]) => name === "list" || !value);

  const rowsByList = Map.groupBy(allRows, getList);
  for (const input of form.elements.list) {
    const rowCount = rowsByList.get(input.value)?.length ?? 0;
    input.nextElementSibling.replaceChildren(createElement("b", {}, formatNumber(rowCount)), LIST_TITLES[input.value]);
  }
  const crashRows = rowsByList.get("crash") ?? [];
  const unreviewedCount = crashRows.filter((row) => !row.verdict).length;
  Object.assign(getElement("progress"), { max: crashRows.length || 1, value: crashRows.length - unreviewedCount });
  getElement("tally").hidden = !crashRows.length;
  getElement("remaining").textContent = unreviewedCount ? `${formatNumber(unreviewedCount)} to review` : "All reviewed";
}

/** Replace the options after the first, only if they differ: that would interrupt type-ahead. */
function setOptions(select, values) {
  const [anyOption, ...options] = select.options;
  if (JSON.stringify(options.map((option) => option.value)) === JSON.stringify(values)) return;
  select.replaceChildren(anyOption, ...values.map((value) => new Option(value, value)));
}

function renderRows({ rows, visibleIds, filters }) {
  const firstIndex = Math.max(0, Math.floor(list.scrollTop / ROW_HEIGHT_PX) - OVERSCAN_ROWS);
  const ids = visibleIds.slice(firstIndex, firstIndex + Math.ceil(innerHeight / ROW_HEIGHT_PX) + 2 * OVERSCAN_ROWS);
  const container = getElement("rows");
  container.style.height = `${visibleIds.length * ROW_HEIGHT_PX}px`;
  container.style.paddingTop = `${firstIndex * ROW_HEIGHT_PX}px`;
  container.replaceChildren(...ids.map((id) => createRow(rows.get(id))));
  const order = { crash: "worst first", "near-crash": "likeliest first" }[filters.list] ?? "most crash-like first";
  getElement("order").textContent = `${formatNumber(visibleIds.length)} shown, ${order}`;
}

function createRow(row) {
  const properties = {
    href: buildQueueLink({ ...state.filters, event: row.id }),
    className: row.verdict ? "reviewed" : "",
    ariaCurrent: row.id === (state.loadingId ?? state.event?.id) || null,
  };
  const link = createElement(
    "a",
    properties,
    createBadge(row),
    createElement("b", {}, row.vehicle ?? row.trip),
    createElement("span", { className: "magnitude" }, row.magnitude),
    createElement("small", {}, row.vehicle && !row.date ? `${row.trip} at ${row.time}` : row.time),
    createElement("em", { className: row.disagreement || state.drafts[row.id] ? "warning" : "" }, describeStatus(row)),
  );
  return createElement("li", {}, link);
}

function describeStatus(row) {
  if (state.drafts[row.id]) return "unsent";
  if (row.disagreement) return "disputed";
  if (row.verdict) return `✓ ${row.byClaim ? "by claim" : row.verdict}`;
  return row.undecidedClaim ? "claim" : row.hasNote ? "note" : row.new && "new";
}

/** Keep the open event in view, with a row of margin. */
function scrollToEvent() {
  const { event, visibleIds } = state;
  const top = Math.max(0, visibleIds.indexOf(event?.id)) * ROW_HEIGHT_PX;
  const minScrollTop = Math.min(top, top + 2 * ROW_HEIGHT_PX - list.clientHeight);
  list.scrollTop = Math.max(Math.min(list.scrollTop, top - ROW_HEIGHT_PX), minScrollTop);
}

subscribe(["rows", "filters"], renderFilters);
subscribe(["rows", "visibleIds", "event", "loadingId", "drafts", "page"], renderRows);
subscribe(["event", "filters", "page"], () => queueMicrotask(scrollToEvent)); // After the page is shown.
list.addEventListener("scroll", () => renderRows(state));

// A filter keeps the focus while it is operated by keyboard, so typing in it gives no verdict.
let isPointerInput = false;
form.addEventListener("pointerdown", () => (isPointerInput = true));
addEventListener("keydown", () => (isPointerInput = false), true);
form.addEventListener("change", ({ target }) => {
  if (isPointerInput && target.type !== "date") target.blur();
  setFilters({ ...state.filters, [target.name]: target.value }).catch(showError);
});
getElement("clear-filters").addEventListener("click", () => {
  setFilters({ ...DEFAULT_FILTERS, list: state.filters.list }).catch(showError);
});
