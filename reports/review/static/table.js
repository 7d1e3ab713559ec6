// A table that sorts, filters and pages its rows, and keeps that state when its data is replaced.

import { createElement } from "./dom.js";

const collator = new Intl.Collator("en", { numeric: true });

/** Cells with no number come last in a numeric column, whichever way it is sorted. */
function compareCells(a, b, numeric, direction) {
  if (!numeric) return direction * collator.compare(a.text, b.text);
  const [isMissingA, isMissingB] = [a, b].map((cell) => cell.order == null);
  return isMissingA || isMissingB ? isMissingA - isMissingB : direction * (a.order - b.order);
}

/**
 * Return { element, update(data), filter(text) }. `data` is { columns, rows, footer },
 * `renderCell(cell)` returns a cell's nodes, and `filter` searches the first column.
 */
export function createTable(id, renderCell, { sortable = true, pageSize = 100 } = {}) {
  const table = createElement("table", { id });
  const moreButton = createElement("button", { type: "button" }, "Show more");
  let data = { columns: [], rows: [] };
  let sort = null;
  let search = "";
  let rowLimit = pageSize;

  function renderHeader({ title, numeric }, index) {
    const isSorted = sort?.title === title;
    const ariaSort = isSorted ? (sort.direction > 0 ? "ascending" : "descending") : null;
    const onclick = () => {
      sort = { title, direction: isSorted ? -sort.direction : numeric && title !== "Rank" ? -1 : 1 };
      render();
      table.tHead.querySelectorAll("button")[index].focus();
    };
    const content = sortable ? createElement("button", { type: "button", onclick }, title) : title;
    return createElement("th", { scope: "col", className: numeric ? "numeric" : "", ariaSort }, content);
  }

  function renderRow(row) {
    const cells = row.map((cell, index) => createElement("td", { className: data.columns[index].numeric ? "numeric" : "" }, renderCell(cell)));
    return createElement("tr", {}, cells);
  }

  function render() {
    const rows = data.rows.filter(([first]) => first.text.toLowerCase().includes(search));
    const index = data.columns.findIndex(({ title }) => title === sort?.title);
    if (index >= 0) rows.sort((a, b) => compareCells(a[index], b[index], data.columns[index].numeric, sort.direction));
    table.replaceChildren(
      createElement("thead", {}, createElement("tr", {}, data.columns.map(renderHeader))),
      createElement("tbody", {}, rows.slice(0, rowLimit).map(renderRow)),
      createElement("tfoot", {}, data.footer && !search && renderRow(data.footer)),
    );
    table.hidden = !data.rows.length;
    moreButton.hidden = rows.length <= rowLimit;
  }

  moreButton.onclick = () => {
    rowLimit += 5 * pageSize;
    render();
  };
  return {
    element: createElement("div", {}, createElement("div", { className: "scroll" }, table), moreButton),
    update(newData) {
      data = newData;
      render();
    },
    filter(text) {
      search = text.trim().toLowerCase();
      render();
    },
  };
}
