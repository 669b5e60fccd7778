// A table is sorted by any heading, and a row's details have its names in full.
"use strict";

const alphabet = new Intl.Collator("en", { numeric: true });

// Numbers, of which a change such as +19.5% is one, come before text; and what is unknown is last.
function sortKey({ dataset, textContent: text }) {
  const number = parseFloat(dataset.value ?? /^[+-][\d.]+%$/.exec(text));
  return { group: dataset.value === "" ? 2 : isNaN(number) ? 1 : 0, number, text };
}

function sortBy(heading) {
  const table = heading.closest("table"), body = table.tBodies[0];
  const was = heading.getAttribute("aria-sort");
  const sign = (was ? was === "descending" : heading.matches(".text")) ? 1 : -1;
  for (const each of heading.parentNode.cells) each.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const keyed = [...body.rows].map((row) => ({ row, ...sortKey(row.cells[heading.cellIndex]) }));
  keyed.sort((a, b) => a.group - b.group || sign * (a.group ? alphabet.compare(a.text, b.text) : a.number - b.number));
  body.append(...keyed.map(({ row }) => row));
}

function rowDetails({ cells: [first, ...rest] }) {
  const headings = first.closest("table").tHead.rows[0].cells;
  const fact = (cell) => `${headings[cell.cellIndex].textContent}: ${cell.title || cell.textContent}`;
  const figures = rest.filter((cell) => !cell.matches(".text")), texts = rest.filter((cell) => cell.matches(".text"));
  return {
    lines: [first.matches(".text") ? first.textContent : fact(first), figures.map(fact).join(" · "), ...texts.map(fact)],
    full: first.title || undefined,
  };
}

for (const element of document.querySelectorAll(".table")) {
  listen(figureOf(element, "tbody tr", rowDetails), { hovers: false, sideways: false });
  for (const button of element.querySelectorAll("th button")) button.onclick = () => sortBy(button.parentNode);
  // The edge fades where there are more columns to scroll to.
  element.onscroll = () => element.classList.toggle("more", element.scrollLeft + element.clientWidth < element.scrollWidth - 8);
  new ResizeObserver(element.onscroll).observe(element);
}
