// The server draws every view, and has escaped users' text. This only keeps a view live, and adds the keys.
"use strict";
const $ = id => document.getElementById(id);
const view = $("view"), refreshMillis = 2000;
let paused = false;

const isLive = () => view.hasAttribute("data-live");

function showStatus() {
  $("pause").hidden = !isLive();
  $("pause").textContent = paused ? "Resume" : "Pause";
  let status = paused ? "Paused" : isHeld() ? "Held while you are in it" : "Live";
  if (!isLive() || !$("offline").hidden || view.querySelector("[role=alert]")) status = "";
  if (view.hasAttribute("aria-busy")) status = "Working…";
  if ($("status").textContent !== status) $("status").textContent = status;
}

// isHeld keeps rows from moving away under the keyboard's focus or a selection.
const isHeld = () => Boolean(document.activeElement?.closest(".feed")) || !getSelection().isCollapsed;

// patch makes a node like another in place, which keeps the focus, the scrolling and what is typed.
function patch(old, fresh) {
  if (old.isEqualNode(fresh) || old === document.activeElement && old.nodeName === "SELECT") return;
  if (old.nodeName !== fresh.nodeName || old.nodeType !== Node.ELEMENT_NODE) return old.replaceWith(fresh);
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const {name, value} of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  const olds = [...old.childNodes], news = [...fresh.childNodes];
  news.forEach((node, i) => olds[i] ? patch(olds[i], node) : old.append(node));
  for (const node of olds.slice(news.length)) node.remove();
}

async function refresh() {
  if (isLive() && !paused && !document.hidden && !isHeld()) {
    try {
      const reply = await fetch(location.origin + location.pathname + location.search, {headers: {"Console-Refresh": "1"}, signal: AbortSignal.timeout(50000)});
      // The style sheet is left out, since the policy would judge it again.
      const text = await reply.text(), fresh = new DOMParser().parseFromString(text.slice(text.indexOf("<body>")), "text/html");
      if (!paused && !view.hasAttribute("aria-busy")) patch(view, fresh.getElementById("view"));
      $("offline").hidden = true;
    } catch {
      $("offline").hidden = false;
    }
  }
  showStatus();
  setTimeout(refresh, refreshMillis);
}

// moveInMap gives the arrow keys, Home and End to a heat map.
function moveInMap(event, map) {
  const cells = [...map.children], at = cells.indexOf(event.target), columns = getComputedStyle(map).gridTemplateColumns.split(" ").length;
  const to = {ArrowLeft: at - 1, ArrowRight: at + 1, ArrowUp: at - columns, ArrowDown: at + columns, Home: 0, End: cells.length - 1}[event.key];
  if (to === undefined) return;
  event.preventDefault();
  cells[to]?.focus();
}

addEventListener("keydown", event => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select")) return;
  const map = event.target.closest(".heat"), field = view.querySelector("input:not([type=hidden])");
  if (event.key === "/" && field) {
    event.preventDefault();
    field.focus();
  } else if (map) {
    moveInMap(event, map);
  }
});

// A plan or an explanation can take seconds.
function showWork() {
  view.setAttribute("aria-busy", "true");
  showStatus();
}
addEventListener("submit", showWork);
view.addEventListener("click", event => {
  if (event.target.closest('a[href^="/decision?"], a[href^="/plans?"]') && !event.ctrlKey && !event.metaKey && !event.shiftKey) showWork();
});
addEventListener("pageshow", () => {
  view.removeAttribute("aria-busy");
  showStatus();
});
$("pause").onclick = () => {
  paused = !paused;
  showStatus();
};
setTimeout(refresh, refreshMillis);
