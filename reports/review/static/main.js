// Start-up, the header, and switching between pages.

import { showClaims } from "./claims.js";
import "./controls.js";
import { getElement, setChildren, setValue } from "./dom.js";
import "./event.js";
import { showFleet } from "./fleet.js";
import { buildQueueLink } from "./location.js";
import { applyLocation, loadQueue, pollChanges } from "./navigation.js";
import { showError, state, subscribe, updateState } from "./state.js";

const POLL_INTERVAL_MS = 2000;

/** Each is called when its page opens, and after every change on the server while it is open. */
const PAGE_LOADERS = { fleet: showFleet, claims: showClaims };

function renderHeader({ scan, reviewer }) {
  if (!scan) return;
  for (const [name, colour] of Object.entries({ ...scan.palette, ...scan.palette.level_colours })) {
    if (typeof colour === "string") document.documentElement.style.setProperty(`--${name}`, colour);
  }
  getElement("extent").textContent = getElement("extent").title = scan.extent ?? "";
  getElement("simulated").hidden = !scan.simulated;
  setValue(getElement("reviewer"), reviewer);
}

function renderPage({ page }) {
  for (const name of ["review", ...Object.keys(PAGE_LOADERS)]) {
    getElement(name).hidden = name !== page;
    getElement(`to-${name}`).ariaCurrent = name === page || null;
  }
}

/** Keep the address bar, and the link back from other pages, equal to the state. */
function renderLocation({ page, filters, event, loadingId, anchorId }) {
  const href = buildQueueLink({ ...filters, event: loadingId ?? event?.id ?? (page === "review" ? null : anchorId) });
  getElement("to-review").href = href;
  // A link that has been followed, and whose hashchange is still pending, must not be overwritten.
  if (page !== "review" || location.hash !== appliedHash) return;
  history.replaceState(null, "", href);
  appliedHash = location.hash;
}

function renderMessages({ message, problem, page, event }) {
  Object.assign(getElement("message"), { textContent: message?.text ?? "", className: message?.failed ? "failed" : "" });
  const isBarHidden = page !== "review" || !event;
  setChildren(getElement("problem"), problem || (isBarHidden && message?.failed && message.text));
}

let appliedHash;

function followLocation() {
  appliedHash = location.hash;
  return applyLocation().catch(showError);
}

async function pollForever() {
  try {
    if (state.scan) await pollChanges();
    else await startPage();
  } catch (error) {
    updateState({ problem: error.message });
  }
  setTimeout(pollForever, POLL_INTERVAL_MS);
}

async function startPage() {
  await loadQueue();
  addEventListener("hashchange", followLocation);
  await followLocation();
}

subscribe(["scan", "reviewer"], renderHeader);
subscribe(["page"], renderPage);
subscribe(["page", "filters", "event", "loadingId"], renderLocation);
subscribe(["message", "problem", "page", "event"], renderMessages);
subscribe(["page", "dataVersion"], ({ page }) => PAGE_LOADERS[page]?.().catch(showError));
pollForever();
