// When the session ends, for whatever reason, the page goes with it. What was being typed waits for the same account.
"use strict";

{
  const { account, seconds } = document.querySelector("meta[name=session]").dataset;
  const CHECK_EVERY = 15_000;
  const tabs = new BroadcastChannel("session");
  const here = () => location.pathname + location.search;
  let endsAt = Date.now() + 1000 * seconds;
  let attended = false;
  let gone = false;
  let timer;

  // A real id, a token and a file are never kept.
  const typedFields = () => all("textarea, input:is(:not([type]), [type=text], [type=search]):not([name=real_id])");
  const placeOf = (field) => `${field.form?.getAttribute("action")} ${field.name}`;

  function keepDrafts() {
    const typed = typedFields().filter((field) => field.value !== field.defaultValue);
    // The version goes with the text, so that saving it later cannot overwrite what others wrote meanwhile.
    const versions = typed.flatMap((field) => field.form?.elements.version ?? []);
    const fields = Object.fromEntries([...typed, ...versions].map((field) => [placeOf(field), field.value]));
    return typed.length ? JSON.stringify({ account, page: here(), fields }) : null;
  }

  function restoreDrafts() {
    const drafts = JSON.parse(sessionStorage.getItem("drafts"));
    if (drafts?.account === account && drafts.page !== here()) return;
    sessionStorage.removeItem("drafts");
    for (const field of drafts?.account === account ? [...typedFields(), ...all("[name=version]")] : []) {
      if (!(placeOf(field) in drafts.fields)) continue;
      field.value = drafts.fields[placeOf(field)];
      field.dispatchEvent(new Event("input", { bubbles: true }));
      field.closest("details")?.setAttribute("open", "");
    }
  }

  function clearPage() {
    gone = true;
    document.body.replaceChildren();
    document.title = "Radkin";
    sessionStorage.clear();
  }

  function leave({ signedOut = false } = {}) {
    if (gone) return;
    const drafts = signedOut ? null : keepDrafts();
    clearPage();
    if (drafts) sessionStorage.setItem("drafts", drafts);
    location.replace(signedOut ? "/sign-in" : `/sign-in?${new URLSearchParams({ next: here(), ended: true })}`);
  }

  // Asking does not keep the session alive, unless the reader has been at work on the page since it was last asked.
  async function ask() {
    const url = attended ? "/session?attended" : "/session";
    attended = false;
    const response = await fetch(url, { signal: AbortSignal.timeout(10_000) });
    if (!response.ok) throw new Error(response.statusText);
    return response.json();
  }

  async function check() {
    const session = await ask().catch(() => null);
    if (gone) return;
    if (session ? session.account !== account : Date.now() >= endsAt) return leave();
    if (session) {
      endsAt = Date.now() + 1000 * session.seconds;
      for (const field of all("[name=csrf]")) field.value = session.csrf;
    }
    checkLater();
  }

  function checkLater() {
    clearTimeout(timer);
    const left = endsAt - Date.now();
    // Halfway to the end at the latest, so that work on the page is told of in time.
    timer = setTimeout(check, Math.min(CHECK_EVERY, Math.max(left / 2, 500)));
  }

  async function signOut(event) {
    event.preventDefault();
    event.stopPropagation();
    const { failed } = event.target.dataset;
    clearPage();
    tabs.postMessage("signed out");
    try {
      const { csrf } = await ask();
      const response = await fetch("/sign-out", { method: "POST", body: new URLSearchParams({ csrf }), headers: SCRIPTED });
      if (!response.ok) throw new Error(response.statusText);
      location.replace("/sign-in");
    } catch {
      document.body.append(Object.assign(document.createElement("p"), { className: "problem", role: "alert", textContent: failed }));
    }
  }

  addEventListener("DOMContentLoaded", restoreDrafts);
  checkLater();
  for (const sign of ["pointerdown", "keydown", "wheel"]) addEventListener(sign, () => (attended = true), { capture: true, passive: true });
  addEventListener("focus", check);
  addEventListener("pageshow", ({ persisted }) => persisted && check());
  document.addEventListener("visibilitychange", () => document.hidden || check());
  document.querySelector("form[action='/sign-out']").addEventListener("submit", signOut);
  tabs.onmessage = ({ data }) => (data === "signed out" ? leave({ signedOut: true }) : data !== account && check());
  tabs.postMessage(account);
  // This sees every refused request, whichever script or image made it.
  new PerformanceObserver((list) => list.getEntries().some(({ responseStatus }) => responseStatus === 401) && check()).observe({ type: "resource", buffered: true });
}
