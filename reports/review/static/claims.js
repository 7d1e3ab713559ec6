// The claims page: each claim as a case, with its event, its decisions and its edit form.

import { fetchJson } from "./api.js";
import { createElement, getElement, setChildren } from "./dom.js";
import { buildQueueLink } from "./location.js";
import { createBadge } from "./queue.js";
import { showError, state, subscribe, updateState } from "./state.js";

const dialog = getElement("claim-dialog");
const form = dialog.querySelector("form");

export async function showClaims() {
  updateState({ claims: await fetchJson("claims") });
}

function renderClaims({ claims }) {
  const counts = Map.groupBy(claims, (claim) => claim.status);
  const summary = [...counts].map(([status, members]) => `${members.length} ${status}`).join(", ");
  getElement("claim-counts").textContent = summary || "None yet. Add one here, or a table of them with virem claims.";
  setChildren(getElement("claim-list"), claims.map(createClaim));
}

function createClaim(claim) {
  const { cells, status, event } = claim;
  const heading = createElement(
    "h3",
    {},
    createElement("span", { className: `status ${status}` }, status),
    claim.disagreement && createElement("span", { className: "status disagreement" }, "disagreement"),
    createElement("b", {}, cells.reference || "No reference"),
    [cells.vehicle, cells.trip, cells.time, cells.level].filter(Boolean).join(" · "),
  );
  const eventLink =
    event &&
    createElement(
      "a",
      { className: "claim-event", href: buildQueueLink({ event: event.id }) },
      createBadge(event),
      `${event.trip} at ${event.time}, ${event.magnitude}`,
    );
  const body = createElement(
    "div",
    {},
    heading,
    cells.note && createElement("q", {}, cells.note),
    claim.description && createElement("p", {}, claim.description),
    eventLink,
    createElement("small", {}, claim.history.join(" · ")),
  );
  const isActive = status === "open" || status === "confirmed";
  const buttons = [
    claim.needsDecision && event && createStatusButton(claim, "confirmed", "Confirm", "This event is the claimed crash"),
    isActive && createStatusButton(claim, "rejected", "Reject", "The logs show no such crash"),
    isActive && createStatusButton(claim, "withdrawn", "Withdraw", "The claim was dropped, or entered by mistake"),
    claim.canReopen && createStatusButton(claim, "open", "Reopen", "Search for it again"),
    createElement("button", { type: "button", onclick: () => openForm(claim) }, "Edit"),
  ];
  return createElement("li", { className: "panel" }, body, createElement("div", { className: "actions" }, buttons));
}

function createStatusButton(claim, status, label, title) {
  async function setStatus({ detail: clickCount }) {
    if (clickCount > 1) return; // The list may have been reordered by the first click.
    const body = { status, event_id: claim.event?.id, revision: claim.revision, reviewer: state.reviewer };
    updateState({ message: null });
    await fetchJson(`claims/${claim.id}/status`, body).catch(showError);
    await showClaims().catch(showError);
  }
  return createElement("button", { type: "button", title, onclick: setStatus }, label);
}

/** Open the form for `claim`, or for a new claim if it is null. */
function openForm(claim) {
  updateState({ editedClaim: claim });
  form.reset();
  for (const [name, value] of Object.entries(claim?.cells ?? {})) form.elements[name].value = value;
  dialog.querySelector("h2").textContent = claim ? "Edit the claim" : "Add a claim";
  setChildren(getElement("claim-error"));
  dialog.showModal();
}

async function submitForm(submitEvent) {
  submitEvent.preventDefault();
  const { editedClaim, reviewer } = state;
  const { event_id, ...cells } = Object.fromEntries(new FormData(form));
  const body = { cells, event_id, revision: editedClaim?.revision ?? 0, reviewer };
  try {
    await fetchJson(editedClaim ? `claims/${editedClaim.id}` : "claims", body);
    dialog.close();
    await showClaims();
  } catch (error) {
    setChildren(getElement("claim-error"), `Not saved. ${error.message}`);
  }
}

subscribe(["claims"], renderClaims);
getElement("add-claim").addEventListener("click", () => openForm(null));
getElement("cancel-claim").addEventListener("click", () => dialog.close());
form.addEventListener("submit", submitForm);
