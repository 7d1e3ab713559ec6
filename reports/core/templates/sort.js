const collator = new Intl.Collator("en", { numeric: true });

// Cells with a number to sort by come first, whichever way the column runs.
function compareCells(a, b, direction) {
  const [x, y] = [a, b].map((cell) => parseFloat(cell.dataset.order));
  if (isNaN(x) && isNaN(y)) return direction * collator.compare(a.textContent, b.textContent);
  if (isNaN(x) || isNaN(y)) return isNaN(x) ? 1 : -1;
  return direction * (x - y);
}

for (const heading of document.querySelectorAll(".sortable thead th")) {
  heading.addEventListener("click", () => {
    const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");

    const body = heading.closest("table").tBodies[0];
    const getCell = (row) => row.cells[heading.cellIndex];
    body.append(...[...body.rows].sort((a, b) => compareCells(getCell(a), getCell(b), direction)));
  });
}
