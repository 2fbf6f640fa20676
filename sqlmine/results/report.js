"use strict";
const headers = [...document.querySelectorAll("th")];
const body = document.querySelector("tbody");
const rows = [...body.rows];
const search = document.querySelector("input");

const numberIn = (cell) => Number(cell.dataset.value.replace("inf", "Infinity"));

function sortBy(header, place) {
  const isNumeric = header.classList.contains("number");
  const sign = (header.ariaSort ?? (isNumeric ? "ascending" : "descending")) === "ascending" ? -1 : 1;
  const compare = (a, b) => {
    if (!isNumeric) return sign * a.textContent.localeCompare(b.textContent);
    const [x, y] = [numberIn(a), numberIn(b)];
    // Missing values go last, in both directions.
    return isNaN(x) - isNaN(y) || sign * ((x > y) - (x < y));
  };
  for (const each of headers) each.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  body.append(...[...rows].sort((a, b) => compare(a.cells[place], b.cells[place])));
}

function testFor(word) {
  const [, name, operator, bound] = word.match(/^(\w+)([<>]=?)([-+.\de]+)$/) ?? [];
  const place = headers.findIndex((each) => each.textContent === name && each.classList.contains("number"));
  if (place < 0) return (row) => [...row.cells].some((cell) => cell.textContent.toLowerCase().includes(word));
  return (row) => {
    const gap = numberIn(row.cells[place]) - Number(bound);
    return (operator[0] === ">" ? gap > 0 : gap < 0) || (operator[1] === "=" && gap === 0);
  };
}

function filter() {
  const tests = search.value.toLowerCase().split(/\s+/).filter(Boolean).map(testFor);
  for (const row of rows) row.hidden = !tests.every((test) => test(row));
  const shown = rows.filter((row) => !row.hidden).length;
  document.querySelector("output").textContent = tests.length ? `${shown} of ${rows.length} rows` : "";
}

headers.forEach((header, place) => header.addEventListener("click", () => sortBy(header, place)));
search.addEventListener("input", filter);
