"use strict";

document.querySelector("[data-add-question]")?.addEventListener("click", () => {
  const next = document.querySelector(".question[hidden]");
  next.hidden = false;
  next.querySelector("input").focus();
});
