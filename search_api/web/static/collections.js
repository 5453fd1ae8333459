// Notes are saved, and a case's report is shown, in place: other drafts and the viewer's window stay as they are.
"use strict";

{
  const parsed = (html) => new DOMParser().parseFromString(html, "text/html");
  const words = document.getElementById("members")?.dataset;

  function showNote(form, { saved, html, note, tags, version }) {
    const card = form.closest(".card");
    for (const place of all(".annotation", card)) place.replaceChildren(...parsed(html).body.childNodes);
    for (const field of all("[name=version]", card)) field.value = version;
    form.closest(".menu").querySelector("summary").textContent = note ? words.edit : words.add;
    form.querySelector(".theirs").hidden = saved;
    if (!saved) return tell(form.querySelector("output"), words.outdated, { failed: true });
    form.elements.note.defaultValue = note;
    form.elements.tags.defaultValue = tags.join(", ");
    form.reset();
    form.querySelector("output").replaceChildren();
    form.closest(".menu").open = false;
    form.closest(".menu").querySelector("summary").focus();
    tell(toast, words.saved);
  }

  for (const form of all("[data-note]")) {
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      if (form.ariaBusy) return;
      form.ariaBusy = "true";
      const answer = await post(form.action, new FormData(form)).catch(() => ({ message: document.body.dataset.unreachable }));
      form.ariaBusy = null;
      if (answer.ok) showNote(form, answer);
      else tell(form.querySelector("output"), answer.message, { failed: true });
    });
  }

  addEventListener("beforeunload", (event) => {
    if (all("[data-note] textarea").some((field) => field.value !== field.defaultValue)) event.preventDefault();
  });

  document.getElementById("reveal")?.addEventListener("click", async (event) => {
    event.preventDefault();
    const { href } = event.currentTarget;
    const response = await fetch(href, { headers: SCRIPTED }).catch(() => null);
    if (!response) return tell(toast, document.body.dataset.unreachable, { failed: true });
    if (!response.ok) return tell(toast, (await response.json()).message, { failed: true });
    const report = parsed(await response.text()).getElementById("report");
    document.getElementById("report").replaceWith(report);
    report.focus();
  });
}
