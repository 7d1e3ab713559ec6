// The fleet page: totals, the worst crashes, loggers, and tables of vehicles, weeks and manoeuvres.

import { fetchJson } from "./api.js";
import { createElement, createPicture, createText, getElement, setChildren } from "./dom.js";
import { buildQueueLink } from "./location.js";
import { showError } from "./state.js";
import { createTable } from "./table.js";

/** The vehicle and week that the lower panels show. Empty strings select all. */
let scope = { vehicle: "", week: "" };
let requestCount = 0;

const tables = {
  worst: createTable("worst", renderCell, { sortable: false }),
  vehicles: createTable("vehicles", renderCell),
  weeks: createTable("weeks", renderCell, { pageSize: 13 }),
  manoeuvres: createTable("manoeuvres", renderCell, { pageSize: 20 }),
};

/** Load the page. Its sort orders, search and scope persist across calls. */
export async function showFleet() {
  const request = ++requestCount;
  const query = new URLSearchParams(scope);
  const [fleet, manoeuvres] = await Promise.all([fetchJson(`fleet?${query}`), fetchJson(`fleet/manoeuvres?${query}`)]);
  if (request !== requestCount) return;
  if (!fleet) return setChildren(getElement("fleet"), createElement("h1", {}, "Nothing has been scanned yet"));
  if (!getElement("fleet-totals")) getElement("fleet").replaceChildren(...createLayout());
  renderOverview(fleet);
  renderDetails(fleet, manoeuvres);
}

function createLayout() {
  const createPanel = (id, title, ...children) =>
    createElement("section", { id, className: "panel" }, createElement("h2", {}, title), children);
  const search = createElement("input", { id: "vehicle-search", type: "search", placeholder: "Find a vehicle", ariaLabel: "Find a vehicle" });
  search.oninput = () => tables.vehicles.filter(search.value);
  const select = createElement("select", { id: "scope-vehicle", ariaLabel: "Vehicle" });
  select.onchange = () => selectScope({ vehicle: select.value });
  return [
    createElement("p", { id: "fleet-finding" }),
    createElement("dl", { id: "fleet-totals", className: "panel" }),
    createPanel("worst-panel", "Worst crashes", tables.worst.element),
    createElement(
      "div",
      { className: "pair" },
      createPanel("loggers-panel", "Loggers", createElement("ul", { id: "loggers" })),
      createPanel("cautions-panel", "Needs attention", createElement("ul", { id: "fleet-cautions" })),
    ),
    createPanel("vehicles-panel", "Vehicles", search, tables.vehicles.element, createElement("div", { id: "fleet-notes", className: "footnote" })),
    createPanel("weeks-panel", "By week", select, createElement("div", { id: "fleet-charts" }), tables.weeks.element),
    createPanel("manoeuvres-panel", "Harsh manoeuvres", createElement("p", { id: "manoeuvre-scope" }), tables.manoeuvres.element),
  ];
}

function renderOverview({ finding, totals, worst, loggers, cautions, vehicles, notes }) {
  setChildren(getElement("fleet-finding"), createText(finding));
  setChildren(
    getElement("fleet-totals"),
    totals.map((total) => createElement("div", {}, createElement("dt", {}, total.label), createElement("dd", {}, renderCell(total)))),
  );
  tables.worst.update(worst);
  getElement("worst-panel").hidden = !worst.rows.length;
  const faults = loggers.map(({ source, kind, text, query }) =>
    createElement("li", {}, createElement("span", { className: `fault ${kind}` }, kind), createElement("b", {}, renderCell({ text: source, query })), text),
  );
  setChildren(getElement("loggers"), faults.length ? faults : createElement("li", {}, "None is silent or faulty."));
  setChildren(getElement("fleet-cautions"), cautions.map((caution) => createElement("li", {}, createText(caution))));
  getElement("cautions-panel").hidden = !cautions.length;
  tables.vehicles.update(vehicles);
  setChildren(getElement("fleet-notes"), notes.map((note) => createElement("p", {}, createText(note))));
}

function renderDetails({ vehicleNames, charts, weeks }, manoeuvres) {
  const select = getElement("scope-vehicle");
  // Replacing the options would close the list while it is open.
  if (select.dataset.names !== JSON.stringify(vehicleNames)) {
    select.dataset.names = JSON.stringify(vehicleNames);
    select.replaceChildren(new Option("Whole fleet", ""), ...vehicleNames.map((name) => new Option(name, name)));
  }
  select.value = scope.vehicle;
  setChildren(getElement("fleet-charts"), charts.map(createPicture));
  tables.weeks.update(weeks);
  getElement("weeks-panel").hidden = !weeks.rows.length && !scope.vehicle;

  const { rows, totalCount } = manoeuvres;
  const isScoped = Boolean(scope.vehicle || scope.week);
  const period = scope.week && ` in the week of ${scope.week}`;
  const truncation = rows.length < totalCount ? ` These are the latest ${rows.length}; manoeuvres.csv has all.` : "";
  setChildren(
    getElement("manoeuvre-scope"),
    `${totalCount.toLocaleString("en")} for ${scope.vehicle || "the whole fleet"}${period}.${truncation} `,
    isScoped && renderCell({ text: "Show all", scope: {} }),
  );
  tables.manoeuvres.update(manoeuvres);
  getElement("manoeuvres-panel").hidden = !totalCount && !isScoped;
}

async function selectScope({ vehicle, week, target }) {
  scope = { vehicle: vehicle ?? "", week: week ?? "" };
  await showFleet().catch(showError);
  if (target) getElement(`${target}-panel`).scrollIntoView();
}

/** Return the nodes of a cell, whose text may link to a queue or select a scope. */
function renderCell({ text, note, strong, picture, query, scope: cellScope }) {
  let content = [picture && createPicture(picture), strong ? createElement("b", {}, text) : text];
  if (query) content = [createElement("a", { href: buildQueueLink(query) }, content)];
  if (cellScope) content = [createElement("button", { type: "button", className: "link", onclick: () => selectScope(cellScope) }, content)];
  return [...content, note && createElement("small", {}, note)];
}
