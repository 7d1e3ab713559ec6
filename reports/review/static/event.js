// Renders the open event, its review and the verdict bar, or else why no event is open.

import { showTraces } from "./chart.js";
import { createElement, createFacts, createPicture, createText, getElement, setChildren, setValue } from "./dom.js";
import { getList } from "./filters.js";
import { createBadge } from "./queue.js";
import { subscribe } from "./state.js";
import { canJudge } from "./writes.js";

const LINK_LABELS = { video: ["Video", "V"], map: ["Map", "G"] };
const EMPTY_LIST_TITLES = {
  crash: "No likely crash was found",
  "near-crash": "No near-crash was found",
  "sensor-fault": "No violent reading was taken for a sensor fault",
};

async function renderEvent({ event, scan }) {
  const article = getElement("event");
  article.hidden = getElement("bar").hidden = !event;
  if (!event) return delete article.dataset.id;
  const subtitle = `${event.vehicle ? ` ${event.trip}` : ""} at ${event.time}`;
  getElement("title").replaceChildren(event.vehicle ?? event.trip, createElement("span", {}, subtitle));
  getElement("description").textContent = event.description;
  setChildren(getElement("measurements"), createFacts(event.measurements));
  setChildren(getElement("links"), Object.entries(event.links).map(createLink));
  const [supporting, opposing] = event.evidence;
  setChildren(getElement("evidence"), createEvidence("For a crash", "for", supporting), createEvidence("Against", "against", opposing));
  setChildren(getElement("pictures"), event.pictures.map(createPicture));
  setChildren(getElement("precedents"), event.precedents.length && createElement("h2", {}, "Precedents"), event.precedents.map(createPicture));
  const remarks = [...event.remarks, ...scan.caveats].map((remark) => createElement("p", {}, createText(remark)));
  setChildren(getElement("about"), createElement("dl", {}, createFacts(event.identity)), remarks);
  getElement("main").scrollTop = getElement("details").scrollTop = 0;
  article.dataset.id = event.id;
  await showTraces(event.traces, scan.palette);
}

function renderReview({ event, review }) {
  if (!event) return;
  getElement("badge").replaceChildren(createBadge({ ...event, ...review.status }));
  const claims = review.claims.map((claim) => {
    const link = createElement("a", { href: "#claims" }, "See claims");
    return createElement("p", { className: claim.disagreement ? "disagreement" : "" }, createText(claim), " ", link);
  });
  setChildren(getElement("event-claims"), claims);
  const records = review.history.toReversed().map(({ kind, title, author, time, quote }) =>
    createElement(
      "li",
      { className: `${kind}-record` },
      createElement("b", {}, title),
      ` by ${author}`,
      createElement("small", {}, time),
      quote && createElement("q", {}, quote),
    ),
  );
  setChildren(getElement("history"), records.length && [createElement("h2", {}, "History"), createElement("ol", {}, records)]);
  for (const button of getElement("verdicts").children) {
    button.ariaPressed = button.value === review.status.verdict && !review.status.byClaim;
  }
}

function renderControls(state) {
  for (const button of getElement("verdicts").children) button.ariaDisabled = !canJudge(state);
  getElement("event").ariaBusy = Boolean(state.loadingId);
}

function renderNote({ event, review, drafts }) {
  if (!event) return;
  setValue(getElement("note"), drafts[event.id]?.text ?? review.note);
  getElement("save-note").hidden = !drafts[event.id];
}

function renderEmpty({ event, loadingId, scan, rows, filters }) {
  const section = getElement("empty");
  if (event || loadingId || !scan) return setChildren(section);
  const createHeading = (text) => createElement("h1", {}, text);
  if (!scan.finished) return setChildren(section, createHeading("Nothing has been scanned yet"), "Events appear here as soon as a scan ends.");
  if (rows.values().some((row) => getList(row) === filters.list)) return setChildren(section, createHeading("No event passes these filters"));
  setChildren(
    section,
    createHeading(EMPTY_LIST_TITLES[filters.list] ?? "No such list"),
    createElement("p", {}, `Scanned: ${scan.extent}.`),
    scan.cautions.map((caution) => createElement("p", { className: "caution" }, createText(caution))),
    createElement("a", { href: "#fleet" }, "See the fleet"),
  );
}

function createEvidence(title, className, phrases) {
  const items = phrases.map((phrase) => createElement("li", {}, phrase));
  return phrases.length && [createElement("h2", {}, title), createElement("ul", { className }, items)];
}

function createLink([name, href]) {
  const [title, key] = LINK_LABELS[name];
  const properties = { href, id: `${name}-link`, target: "_blank", rel: "noreferrer" };
  return createElement("a", properties, `${title} `, createElement("kbd", {}, key));
}

subscribe(["event"], renderEvent);
subscribe(["event", "review"], renderReview);
subscribe(["event", "armed", "saving", "loadingId"], renderControls);
subscribe(["event", "review", "drafts"], renderNote);
subscribe(["event", "loadingId", "scan", "rows", "filters"], renderEmpty);
