// The server draws every view, and has escaped users' text. This only keeps a view live, and adds the keys.
"use strict";
const $ = id => document.getElementById(id);
const view = $("view");
const refreshMillis = 2000;
// A refresh that takes longer than this shows that the page is out of date. It is given up only much later, since it may be waiting for its turn.
const lateMillis = 4000, giveUpMillis = 50000;
let paused = false;

const isLive = () => view.hasAttribute("data-live");
const isBusy = () => view.hasAttribute("aria-busy");

// isHeld keeps rows from moving away under the keyboard's focus or a selection.
const isHeld = () => Boolean(document.activeElement?.closest(".feed")) || !getSelection().isCollapsed;

function statusText() {
  if (isBusy()) return "Working…";
  if (!isLive() || !$("offline").hidden || document.querySelector("#trouble [role=alert], #view [role=alert]")) return "";
  if (paused) return "Paused";
  return isHeld() ? "Held while you are in it" : "Live";
}

function showStatus() {
  $("pause").hidden = !isLive();
  $("pause").textContent = paused ? "Resume" : "Pause";
  if ($("status").textContent !== statusText()) $("status").textContent = statusText();
}

function showOffline(offline) {
  $("offline").hidden = !offline;
  showStatus();
}

// keyOf says which old node a fresh one is the new form of. Nodes with the same key are paired in their order.
function keyOf(node) {
  if (node.nodeType !== Node.ELEMENT_NODE) return node.nodeName;
  const names = ["data-key", "href", "name", "value"].map(name => node.getAttribute(name));
  return `${node.nodeName} ${names.find(name => name !== null) ?? ""}`;
}

// patch makes a node like another in place, which keeps the focus, the scrolling, and what is typed or chosen.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  // A list is left alone while it may be open, and for as long as the fresh one lacks what is chosen in it.
  const chosen = old.nodeName === "SELECT" ? old.value : null;
  if (chosen !== null && (old === document.activeElement || ![...fresh.options].some(option => option.value === chosen))) return;
  if (old.nodeName === "DETAILS") fresh.open = old.open;
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const {name, value} of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  patchChildren(old, fresh);
  if (chosen !== null) old.value = chosen;
}

function patchChildren(old, fresh) {
  const unused = Map.groupBy([...old.childNodes].reverse(), keyOf);
  const children = [...fresh.childNodes].map(node => {
    const twin = unused.get(keyOf(node))?.pop();
    if (twin) patch(twin, node);
    return twin ?? node;
  });
  for (const nodes of unused.values()) for (const node of nodes) node.remove();
  let next = old.firstChild;
  for (const node of children) {
    if (node === next) next = next.nextSibling;
    else old.insertBefore(node, next);
  }
}

function show(text) {
  // The style sheet is left out, since the policy would judge it again.
  const fresh = new DOMParser().parseFromString(text.slice(text.indexOf("<body>")), "text/html");
  const focused = document.activeElement;
  for (const id of ["trouble", "view"]) patch($(id), fresh.getElementById(id));
  // An element that has changed places has lost the focus.
  if (focused !== document.activeElement) focused.focus({preventScroll: true});
}

async function refresh() {
  if (isLive() && !paused && !document.hidden && !isHeld()) {
    const late = setTimeout(showOffline, lateMillis, true);
    try {
      const url = location.origin + location.pathname + location.search;
      const reply = await fetch(url, {headers: {"Console-Refresh": "1"}, signal: AbortSignal.timeout(giveUpMillis)});
      const text = await reply.text();
      if (!paused && !isBusy()) show(text);
      showOffline(false);
    } catch {
      showOffline(true);
    }
    clearTimeout(late);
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

// Enter in a field presses the form's first button. In a row that has a button of its own, that one is meant.
addEventListener("keydown", event => {
  if (event.key !== "Enter" || !event.target.matches(".another input")) return;
  event.preventDefault();
  event.target.closest(".another").querySelector("button").click();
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
function endWork() {
  view.removeAttribute("aria-busy");
  showStatus();
}
// The user may stop the loading, and then stays on this page.
window.navigation?.addEventListener("navigateerror", endWork);
addEventListener("pageshow", event => {
  // After Back, a form must show what the page's result was made from, and not what was typed next.
  if (event.persisted) for (const form of document.forms) form.reset();
  endWork();
});

// In a narrow window the form fills the screen, and its answer would be out of sight.
const answer = $("answer");
if (answer && answer.getBoundingClientRect().top > innerHeight * 0.7) answer.scrollIntoView();

$("pause").onclick = () => {
  paused = !paused;
  showStatus();
};
setTimeout(refresh, refreshMillis);
