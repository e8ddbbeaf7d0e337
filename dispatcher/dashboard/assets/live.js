// Keeps a page current by fetching it again and patching what has changed.
// Every page works without this file.
"use strict";

const interval = 3000;
const toggle = document.getElementById("live");
const stale = document.getElementById("stale");
let paused = sessionStorage.getItem("weir-paused") === "true";

// Two nodes with one identity are the same thing at different times.
function identity(node) {
  return [node.nodeName, ...["data-key", "href", "action"].map((name) => node.getAttribute?.(name))].join();
}

function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (shown.matches("details[open], input, select, textarea")) return; // these are the reader's
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (!fresh.hasAttribute(name)) shown.removeAttribute(name);
    else shown.setAttribute(name, fresh.getAttribute(name));
  }
  const before = [...shown.childNodes];
  const after = [...fresh.childNodes];
  if (before.length === after.length && before.every((node, i) => identity(node) === identity(after[i]))) {
    before.forEach((node, i) => patch(node, after[i]));
  } else if (!shown.querySelector(":focus, details[open], button:hover")) {
    // Rows are not shuffled under the keyboard's focus, or under a pointer that is about to press.
    shown.replaceChildren(...after);
  }
}

async function refresh() {
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(15000) });
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (!reply.ok || reply.redirected) {
    const problem = fresh.querySelector("[role=alert]") ?? fresh.querySelector("h1");
    throw new Error(problem?.textContent.replace(/\.$/, "") ?? reply.statusText);
  }
  if (paused || !getSelection().isCollapsed) return;
  for (const id of ["page", "dated"]) patch(document.getElementById(id), fresh.getElementById(id));
  document.title = fresh.title;
}

async function update() {
  try {
    if (!paused && !document.hidden) {
      await refresh();
      stale.hidden = true;
    }
  } catch (error) {
    const cause = error.name === "Error" ? error.message : "weir is not answering";
    stale.textContent = `Not updating: ${cause}. ${document.getElementById("dated").textContent}`;
    stale.hidden = false;
  }
}

async function tick() {
  await update();
  setTimeout(tick, interval);
}

function showToggle() {
  toggle.textContent = paused ? "Updates paused" : "Live";
  toggle.title = paused ? "Resume updates" : "Pause updates";
  toggle.className = paused ? "quiet" : "good";
  toggle.hidden = false;
}

if (toggle) {
  toggle.addEventListener("click", () => {
    paused = !paused;
    sessionStorage.setItem("weir-paused", paused);
    showToggle();
  });
  showToggle();
  setTimeout(tick, interval);
}
