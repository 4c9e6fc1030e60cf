// This script lets a long table be sorted by any column, and filtered by words.
"use strict";

// A table with no more rows than this is taken in at a glance.
const SHORT_TABLE_ROWS = 10;
const SCALES = { n: 1e-9, u: 1e-6, m: 1e-3, k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15 };

// A cell such as "1.2 ms" or "[0.98, 1.02]" counts as its first number, with the prefix of its unit.
function amountIn(text) {
  const [, number, prefix] = text.match(/(-?\d[\d.]*(?:e[-+]?\d+)?)(?: ([numkMGTP])\S)?/) ?? [];
  return number * (SCALES[prefix] ?? 1);
}

function sortBy(table, heading) {
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  const textOf = (row) => row.cells[heading.cellIndex].textContent;
  const byText = (a, b) => sign * textOf(a).localeCompare(textOf(b), "en", { numeric: true });
  const byAmount = (a, b) => {
    const [first, second] = [a, b].map((row) => amountIn(textOf(row)));
    return isNaN(first) - isNaN(second) || sign * (first - second); // A row without a figure comes last.
  };
  const [body] = table.tBodies;
  body.append(...[...body.rows].sort(heading.matches(".number") ? byAmount : byText));
  table.querySelectorAll("th").forEach((other) => (other.ariaSort = null));
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
}

function addFilter(table) {
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const hint = "Filter by name or verdict";
  const input = make("input", { type: "search", placeholder: hint, ariaLabel: hint });
  const count = make("output");
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/);
    const rows = [...table.tBodies[0].rows];
    for (const row of rows) {
      const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
      row.hidden = !words.every((word) => text.includes(word));
    }
    count.value = input.value && `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows`;
  });
  const filter = make("div", { className: "filter" });
  filter.append(input, count);
  table.parentElement.before(filter);
}

for (const table of document.querySelectorAll("table")) {
  if (table.tBodies[0].rows.length <= SHORT_TABLE_ROWS) continue;
  addFilter(table);
  for (const heading of table.querySelectorAll("th")) {
    const button = Object.assign(document.createElement("button"), { type: "button", title: "Sort" });
    button.append(...heading.childNodes);
    button.addEventListener("click", () => sortBy(table, heading));
    heading.append(button);
  }
}
