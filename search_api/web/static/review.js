// The box at the head of a table ticks every row of its page.
"use strict";

document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-ticks-all]")) return;
  for (const box of all("tbody [type=checkbox]", target.closest("table"))) box.checked = target.checked;
});
