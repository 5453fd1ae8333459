// Forms are sent from here, so that a refusal leaves the page, and all that was typed, as it is.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const SCRIPTED = { "X-Requested-With": "radkin" };
const toast = document.getElementById("toast");
let toastTimer;

function tell(place, message, { failed = false, link = null } = {}) {
  place.replaceChildren(message);
  place.classList.toggle("problem", failed);
  if (link) {
    const [textContent, href] = link;
    place.append(" ", Object.assign(document.createElement("a"), { textContent, href, target: "_blank" }));
  }
  if (place === toast) {
    clearTimeout(toastTimer);
    if (!link) toastTimer = setTimeout(() => toast.replaceChildren(), 4000 + 60 * message.length);
  }
}

async function post(url, body) {
  const response = await fetch(url, { method: "POST", body, headers: SCRIPTED });
  return { ok: response.ok, ...(await response.json()) };
}

async function send(form, submitter) {
  const place = (!form.closest(".menu:not([open])") && form.querySelector("output")) || toast;
  const body = new FormData(form, submitter);
  const bytes = body.getAll("file").reduce((sum, file) => sum + file.size, 0);
  const answer =
    bytes > form.dataset.maxBytes
      ? { message: form.dataset.tooLarge }
      : await post(submitter?.getAttribute("formaction") ?? form.getAttribute("action"), body).catch(() => ({
          message: document.body.dataset.unreachable,
        }));
  // The server numbers a faulty file, since a name may be a patient's. Only this browser names it.
  if (answer.file) answer.message = `${body.getAll("file")[answer.file - 1].name} — ${answer.message}`;
  for (const field of all("[type=file]", form)) field.value = "";
  if (answer.go) return go(answer);
  tell(place, answer.message, { failed: !answer.ok || answer.failed === true, link: answer.link });
  if (answer.ok && submitter?.hasAttribute("aria-pressed")) press(submitter);
  if (answer.ok && "refreshes" in form.dataset) await refresh();
}

function go({ go: url, message }) {
  if (message) sessionStorage.setItem("message", message);
  if (url === location.pathname + location.search) location.reload();
  else location.assign(url);
}

function press(button) {
  for (const other of button.parentElement.children) other.setAttribute("aria-pressed", other === button);
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post" || "plain" in form.dataset) return;
  event.preventDefault();
  const sure = event.submitter?.dataset.sure ?? form.dataset.sure;
  if (form.ariaBusy || (sure && !confirm(sure))) return;
  form.ariaBusy = "true";
  await send(form, event.submitter).finally(() => (form.ariaBusy = null));
});

if (sessionStorage.message) tell(toast, sessionStorage.message);
sessionStorage.removeItem("message");

// The part of a page that follows a job. It stops when nobody attends, so that it cannot keep a session alive.

async function refresh() {
  const response = await fetch(location.href, { headers: SCRIPTED });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.getElementById("live");
  if (fresh) document.getElementById("live").replaceWith(fresh);
  // A list of choices follows too, and keeps what is chosen in an open menu.
  for (const list of all("select[data-live]")) {
    const [choices, chosen] = [page.getElementById(list.id), list.value];
    if (!choices || choices.innerHTML === list.innerHTML) continue;
    list.replaceChildren(...choices.options);
    list.selectedIndex = list.closest(".menu[open]") ? Math.max([...list.options].findIndex(({ value }) => value === chosen), 0) : 0;
  }
}

let attendedAt = Date.now();
for (const sign of ["pointermove", "keydown"]) addEventListener(sign, () => (attendedAt = Date.now()));
setInterval(() => {
  if (document.querySelector("#live[data-busy]:not(:focus-within)") && Date.now() - attendedAt < 300_000) refresh();
}, 3000);

// One after another: each is a search.
(async () => {
  for (const badge of all("[data-fetch]")) {
    const response = await fetch(badge.dataset.fetch, { headers: SCRIPTED });
    badge.textContent = response.ok ? (await response.json()).message : "";
    badge.hidden = !badge.textContent;
  }
})();

// The browser gives no reason for an image that fails.

function noteImage(image) {
  const failed = image.complete && !image.naturalWidth;
  image.classList.toggle("failed", failed);
  if (failed) tell(toast, document.body.dataset.noImage, { failed });
}
for (const image of all("main img")) {
  for (const name of ["load", "error"]) image.addEventListener(name, () => noteImage(image));
  if (image.complete && image.currentSrc) noteImage(image);
}

// Menus

function closeMenus(but) {
  for (const menu of all(".menu[open]")) if (!menu.contains(but)) menu.open = false;
}

document.addEventListener("pointerdown", (event) => event.target.closest(".pick") || closeMenus(event.target));
for (const menu of all(".menu")) {
  menu.addEventListener("toggle", () => menu.open && menu.querySelector("select, textarea, input:not([type])")?.focus());
}
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    document.querySelector(".menu[open] > summary")?.focus();
    closeMenus(null);
  } else if (event.key === "/" && !event.target.closest("input, textarea, select")) {
    event.preventDefault();
    document.querySelector("[name=text]:not(button)")?.select();
  }
});

function countPicked() {
  const picked = all(".pick :checked").length;
  for (const button of all("[data-picked]")) button.disabled = picked !== Number(button.dataset.picked);
}
document.addEventListener("change", countPicked);
addEventListener("pageshow", countPicked);

// The search box

// A folder, such as a patient's CD, also holds an index and a viewer's programs.
async function imagesIn(entry) {
  if (entry.isFile) {
    const file = await new Promise((done, fail) => entry.file(done, fail));
    return file.name.toUpperCase() !== "DICOMDIR" && (await file.slice(128, 132).text()) === "DICM" ? [file] : [];
  }
  const [reader, entries] = [entry.createReader(), []];
  for (let some; (some = await new Promise((done, fail) => reader.readEntries(done, fail))).length; ) entries.push(...some);
  entries.sort((one, other) => one.name.localeCompare(other.name, "en", { numeric: true }));
  return (await Promise.all(entries.map(imagesIn))).flat();
}

async function filesOf({ items }) {
  const given = [...items].filter(({ kind }) => kind === "file").map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? imagesIn(entry) : item.getAsFile();
  });
  const found = new DataTransfer();
  for (const file of (await Promise.all(given)).flat()) found.items.add(file);
  return found.files;
}

const ask = document.getElementById("ask");
if (ask) {
  const { text, file } = ask.elements;
  // A reset leaves a hidden field as it is.
  const askedRegion = document.querySelector(".sketch")?.dataset.region ?? "";
  const fit = () => {
    text.style.height = "auto";
    text.style.height = `${text.scrollHeight}px`;
  };
  const searchBy = async (transfer) => {
    file.files = await filesOf(transfer);
    if (file.files.length) ask.requestSubmit();
    else tell(ask.querySelector("output"), ask.dataset.noImages, { failed: true });
  };
  fit();
  // Going back, a browser puts in what was typed last, though the hits below are those of the earlier search.
  addEventListener("pageshow", ({ persisted }) => {
    if (!persisted && performance.getEntriesByType("navigation")[0]?.type !== "back_forward") return;
    setTimeout(() => {
      ask.reset();
      ask.elements.region.value = askedRegion;
      fit();
    });
  });
  text.addEventListener("input", fit);
  text.addEventListener("keydown", (event) => {
    // Enter also confirms a word in a Chinese input method. Safari tells of that only by the key code.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    event.preventDefault();
    ask.requestSubmit();
  });
  for (const field of [file, ...all("[data-applies]")]) field.addEventListener("change", () => ask.requestSubmit());
  document.querySelector("[data-choose]")?.addEventListener("click", () => file.click());
  document.addEventListener("paste", ({ clipboardData }) => {
    // Text that is copied from Word comes with a picture of itself.
    if (clipboardData.files.length && !clipboardData.getData("text")) searchBy(clipboardData);
  });
  for (const name of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(name, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("dropping", name === "dragover");
      if (name === "drop") searchBy(event.dataTransfer);
    });
  }
  if (matchMedia("(max-width: 960px)").matches) document.querySelector(".filters").open = false;
}

// A link from the PACS: /find#id=NUMBER. The number leaves the address at once, and waits in this tab through a sign-in.

function followLink() {
  const linked = new URLSearchParams(location.hash.slice(1)).get("id");
  if (linked) {
    sessionStorage.setItem("linked", linked);
    history.replaceState(null, "", location.pathname + location.search);
  }
  const find = document.getElementById("find");
  if (find && sessionStorage.linked) {
    find.elements.real_id.value = sessionStorage.linked;
    find.elements.reason.value = find.dataset.reason;
    sessionStorage.removeItem("linked");
    find.requestSubmit();
  }
}
followLink();
addEventListener("hashchange", followLink);
