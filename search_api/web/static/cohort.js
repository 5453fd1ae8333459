// A cohort's boxes: more of them, suggestions as one types, and a count that follows them.
"use strict";

// Runs `work` once typing has paused. Its signal ends as soon as there is a newer call, so no late answer is shown.
function afterPause(milliseconds, work) {
  let timer;
  let latest;
  return (...given) => {
    clearTimeout(timer);
    latest?.abort();
    const { signal } = (latest = new AbortController());
    timer = setTimeout(() => work(signal, ...given), milliseconds);
  };
}

for (const button of all("[data-another]")) {
  button.addEventListener("click", () => {
    const boxes = button.parentElement.querySelector(".boxes");
    const box = boxes.firstElementChild.cloneNode();
    for (const name of ["id", "placeholder"]) box.removeAttribute(name);
    box.value = "";
    box.ariaLabel = `${boxes.firstElementChild.labels[0].textContent} ${boxes.children.length + 1}`;
    boxes.append(box);
    box.focus();
  });
}

const suggest = afterPause(200, async (signal, typed) => {
  const body = new URLSearchParams({ csrf: ask.elements.csrf.value, typed });
  const { suggestions = [] } = await post("/cohorts/suggest", body).catch(() => ({}));
  const options = suggestions.map(([text, english, chinese]) => new Option(`${english} · ${chinese}`, text));
  if (!signal.aborted) document.getElementById("suggestions").replaceChildren(...options);
});

const recount = afterPause(450, async (signal) => {
  let tally;
  let problem = document.body.dataset.unreachable;
  try {
    const response = await fetch("/cohorts/count", { method: "POST", body: new FormData(ask), headers: SCRIPTED, signal });
    if (response.ok) tally = new DOMParser().parseFromString(await response.text(), "text/html").getElementById("tally");
    else problem = (await response.json()).message;
  } catch {
    // The count that was shown is of other conditions, so the problem takes its place.
  }
  if (signal.aborted) return;
  if (!tally) tell((tally = Object.assign(document.createElement("div"), { id: "tally" })), problem, { failed: true });
  document.getElementById("tally").replaceWith(tally);
});

for (const name of ["input", "compositionend"]) {
  document.addEventListener(name, ({ target, isComposing }) => {
    if (isComposing || target.form !== ask || ask.contains(target)) return;
    if (target.list) suggest(target.value);
    if (!document.getElementById("tally")) return;
    document.getElementById("tally").ariaBusy = "true";
    // The list, and its export, are still those of the earlier conditions.
    document.getElementById("members")?.setAttribute("inert", "");
    recount();
  });
}
