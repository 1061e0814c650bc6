// Users' text reaches the page only as textContent or through fillText.
"use strict";
const $ = id => document.getElementById(id);
const charts = JSON.parse($("charts").textContent);
const number = n => n.toLocaleString("en");
const count = (n, thing) => `${number(n)} ${thing}${n === 1 ? "" : "s"}`;
const iso = time => new Date(time).toISOString().replace("T", " ");
const hasClock = charts.byTime.length > 1;
const when = m => (m.requests ? `After request ${number(m.requests)}` : "Before any request") + (hasClock ? `, ${iso(m.time).slice(0, 19)} UTC` : "");

function add(parent, tag, attributes = {}, text = "") {
  const space = (tag === "svg" ? $("timeline") : parent).namespaceURI;
  const child = parent.appendChild(document.createElementNS(space, tag));
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return child;
}

// hover shows the lines that describe returns for a place in an element.
function hover(element, describe) {
  const tip = $("tip");
  element.onpointermove = element.onpointerdown = event => {
    const box = element.getBoundingClientRect();
    const lines = describe(event.clientX - box.left, event.clientY - box.top);
    tip.hidden = !lines;
    if (!lines) return;
    tip.textContent = lines.join("\n");
    tip.style.left = "0";
    const beside = (at, size, room) => `${Math.max(0, at + size + 30 > room ? at - size - 12 : at + 12)}px`;
    tip.style.top = beside(event.clientY, tip.offsetHeight, innerHeight);
    tip.style.left = beside(event.clientX, tip.offsetWidth, innerWidth);
  };
  element.onpointerleave = event => { tip.hidden = event.pointerType !== "touch"; };
  addEventListener("scroll", () => { tip.hidden = true; });
}

// Utilisation over time

const lineNames = charts.lines;
const day = 86400e3;
const clockSteps = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200].map(s => s * 1000);

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map(n => n * power).find(step => step >= least);
}

function ticks(axis, from, to, most) {
  const least = Math.max(1, (to - from) / most);
  let step = roundStep(least), label = number;
  if (axis === "time") {
    if (least > 500) step = clockSteps.find(s => s >= least) ?? day * Math.max(1, roundStep(least / day));
    const [start, end] = step >= day ? [0, 10] : [to - from > day ? 5 : 11, step >= 60e3 ? 16 : step >= 1000 ? 19 : 23];
    label = time => iso(time).slice(start, end);
  }
  const all = [];
  for (let at = Math.ceil(from / step) * step; at <= to; at += step) all.push([at, label(at)]);
  return all;
}

function drawTimeline() {
  const svg = $("timeline"), axis = $("axis").value;
  const points = axis === "time" ? charts.byTime : charts.byRequest;
  const left = 56, right = svg.clientWidth - 32, top = 12, bottom = 196, floor = 246, strip = 32;
  const from = points[0][axis], to = points.at(-1)[axis];
  const x = at => to > from ? left + (right - left) * (at - from) / (to - from) : (left + right) / 2;
  const highest = Math.max(1, ...points.flatMap(p => p.percent));
  const step = roundStep(highest / 5), ceiling = Math.ceil(highest / step) * step;
  const y = percent => bottom - (bottom - top) * percent / ceiling;
  const rule = (height, label, above = 0) => {
    add(svg, "path", {class: "grid", d: `M${left} ${height}H${right}`});
    add(svg, "text", {x: left - 8, y: height + 4 - above, "text-anchor": "end"}, label);
  };
  svg.replaceChildren();
  for (let i = 0; i * step < ceiling + step / 2; i++) rule(y(i * step), `${number(i * step)}%`);
  rule(floor, "refused", strip / 2);
  for (const [at, label] of ticks(axis, from, to, Math.max(2, (right - left) / 110))) {
    add(svg, "text", {x: x(at), y: floor + 17, "text-anchor": "middle"}, label);
  }

  const since = (i, field) => Math.max(0, points[i][field] - (i ? points[i - 1][field] : 0));
  const mostRefused = Math.max(...points.map((_, i) => since(i, "refused")));
  const width = Math.min(14, Math.max(1, 0.8 * (right - left) / points.length));
  points.forEach((p, i) => {
    const height = Math.max(2, strip * since(i, "refused") / mostRefused);
    if (since(i, "refused")) add(svg, "rect", {class: "refusals", x: x(p[axis]) - width / 2, y: floor - height, width, height});
  });
  lineNames.forEach((_, line) => {
    const corners = points.map(p => `${x(p[axis])} ${y(p.percent[line])}`);
    add(svg, "path", {class: `line line${line}`, d: to > from ? `M${corners.join("L")}` : `M${corners.at(-1)}m-20 0h40`});
  });

  const cursor = add(svg, "path", {class: "cursor"});
  describePoint = at => {
    const distances = points.map(p => Math.abs(x(p[axis]) - at));
    const i = distances.indexOf(Math.min(...distances)), p = points[i];
    cursor.setAttribute("d", `M${x(p[axis])} ${top}V${floor}`);
    return [when(p), ...lineNames.map((name, line) => `${name}: ${p.percent[line].toFixed(1)}%`),
      `${count(p.instances, "instance")} on ${count(p.nodes, "node")}`,
      `${number(since(i, "refused"))} of ${count(since(i, "requests"), "request")} refused since the point before`];
  };
  $("time-note").hidden = axis !== "time";
  $("requests-note").hidden = axis === "time";
}
let describePoint;

function startTimeline() {
  lineNames.forEach((name, line) => {
    const entry = add($("legend"), "span");
    add(add(entry, "svg"), "path", {class: `line line${line}`, d: "M0 5H26"});
    entry.append(name);
  });
  $("time-note").textContent = `Sampled at ${number(charts.byTime.length)} moments and joined by straight lines, so a peak between two may be missed.`;
  if (!hasClock && charts.byRequest.length > 1) $("requests-note").append(" The requests all have one time, so the axis is the request number.");
  // A clock that seldom moves would pile the requests on a few points.
  $("axis").value = hasClock && charts.byTime.length * 4 >= charts.byRequest.length ? "time" : "requests";
  $("axis-choice").hidden = !hasClock;
  $("axis").onchange = drawTimeline;
  hover($("timeline"), x => describePoint(x));
}

// The heat map. charts.go gives the layout of a cell.

const {names, classes, cellBytes, frames} = charts.fleet;
const firstColumn = 5, noCapacity = 255;
const statuses = ["not in the fleet", "up", "down", "disabled", "down, disabled"];
const collator = new Intl.Collator("en", {numeric: true});
const byName = names.map((_, i) => i).sort((a, b) => collator.compare(names[a], names[b]));
// Stops of viridis, which grows lighter all the way and so needs no colour vision.
const stops = [[68, 1, 84], [71, 45, 123], [59, 82, 139], [44, 114, 142], [33, 145, 140], [40, 174, 128], [94, 201, 98], [173, 220, 48], [253, 231, 37]];
const colours = Array.from({length: 101}, (_, percent) => {
  const at = percent / 100 * (stops.length - 1), low = Math.min(Math.floor(at), stops.length - 2);
  return `rgb(${stops[low].map((v, i) => Math.round(v + (stops[low + 1][i] - v) * (at - low)))})`;
});
const percentText = p => p === noCapacity - 1 ? `${p}% or more` : `${p}%`;

// nodesOf returns a frame's nodes by name, with their use of the class in a column or, for "", of their fullest class.
// The use is -1 for a node that lacks the class, and -2 for one that is not in the fleet.
function nodesOf(frame, column) {
  const bytes = atob(frame.cells);
  return byName.map(i => {
    const [status, low, high, fullest, fullestClass, ...percents] = Array.from(bytes.substr(i * cellBytes, cellBytes), c => c.charCodeAt(0));
    const percent = column === "" ? fullest : percents[column];
    const use = !status ? -2 : percent === noCapacity ? -1 : percent;
    const figure = use < 0 ? "none" : `${percentText(use)} ${classes[column === "" ? fullestClass : column] ?? ""}`;
    return {name: names[i], status, percents, use, figure, instances: low + 256 * high};
  });
}

// layOut gives a small fleet tiles with room for a name, and a large one squares.
function layOut(cells, width) {
  const tiles = Math.max(1, Math.floor(width / 135));
  if (cells <= tiles * 8) return {columns: tiles, width: width / tiles, height: 44, gap: 3, labelled: true};
  const side = Math.min(28, Math.max(cells > 40000 ? 2 : 4, Math.floor(Math.sqrt(width * 380 / cells))));
  return {columns: Math.floor(width / side), width: side, height: side, gap: side > 12 ? 2 : side > 4 ? 1 : 0};
}

function drawCell(pen, node, x, y, grid, theme) {
  const width = grid.width - grid.gap, height = grid.height - grid.gap, coloured = node.status === 1 && node.use >= 0;
  pen.fillStyle = coloured ? colours[Math.min(100, node.use)] : node.status > 1 ? theme.off : theme.track;
  pen.fillRect(x, y, width, height);
  pen.fillStyle = !coloured ? theme.text : node.use < 50 ? "#fff" : "#000";
  if (grid.labelled) {
    let name = node.name;
    for (let keep = 16; pen.measureText(name).width > width - 14 && keep > 1; keep--) name = `${node.name.slice(0, keep)}…${node.name.slice(-keep)}`;
    pen.fillText(name, x + 7, y + 17);
    pen.fillText(node.status === 1 ? node.figure : statuses[node.status], x + 7, y + 33, width - 14);
  } else if (node.status > 1) {
    pen.strokeStyle = theme.text;
    pen.stroke(new Path2D(`M${x} ${y}l${width} ${height}m0 ${-height}l${-width} ${height}`));
  }
}

function drawHeat() {
  const canvas = $("heat"), frame = frames[$("frame").value], sought = $("find-node").value.trim().toLowerCase();
  const nodes = nodesOf(frame, $("resource").value), fullest = [...nodes].sort((a, b) => b.use - a.use);
  const cells = $("order").value === "use" ? fullest : nodes, grid = layOut(cells.length, canvas.clientWidth);
  const height = Math.ceil(cells.length / grid.columns) * grid.height, matches = node => node.name.toLowerCase().includes(sought);
  const style = getComputedStyle(canvas), pen = canvas.getContext("2d");
  const theme = Object.fromEntries(["off", "track", "text"].map(name => [name, style.getPropertyValue(`--${name}`)]));
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `12px ${style.fontFamily}`;
  cells.forEach((node, i) => {
    pen.globalAlpha = matches(node) ? 1 : 0.12;
    drawCell(pen, node, i % grid.columns * grid.width, Math.floor(i / grid.columns) * grid.height, grid, theme);
  });
  describeCell = (x, y) => {
    const column = Math.floor(x / grid.width), node = column < grid.columns && cells[Math.floor(y / grid.height) * grid.columns + column];
    if (!node) return null;
    if (!node.status) return [node.name, statuses[0]];
    const figures = node.percents.flatMap((p, i) => p === noCapacity ? [] : `${classes[i]} ${percentText(p)}`);
    return [node.name, `${statuses[node.status]}, ${count(node.instances, "instance")}`, figures.join(", ")];
  };

  const having = (...wanted) => nodes.filter(node => wanted.includes(node.status)).length;
  const found = fullest.filter(node => node.status && matches(node));
  $("moment").textContent = `${frame === frames.at(-1) ? "At the end" : when(frame)}: ${count(having(1), "node")} up, ${number(having(2, 4))} down, ${number(having(3, 4))} disabled`;
  $("fullest").textContent = (sought ? `${count(found.length, "node")} found. ` : "") +
    (found.length ? `Fullest: ${found.slice(0, 5).map(node => `${node.name} (${node.figure})`).join(", ")}.` : "");
}
let describeCell;

function startHeat() {
  const ramp = add($("scale"), "span", {}, "0%");
  add(ramp, "i", {class: "ramp"}).style.background = `linear-gradient(to right, ${stops.map(stop => `rgb(${stop})`)})`;
  ramp.append("100% or more");
  for (const [text, mark, colour] of [["down or disabled", "✕", "off"], ["absent, or lacks the resource", "", "track"]]) {
    const entry = add($("scale"), "span");
    add(entry, "i", {}, mark).style.background = `var(--${colour})`;
    entry.append(text);
  }
  classes.slice(0, cellBytes - firstColumn).forEach((name, column) => add($("resource"), "option", {value: column}, name));
  $("frame").max = frames.length - 1;
  $("frame").value = frames.length - 1;
  $("frame").hidden = frames.length < 2;
  for (const id of ["frame", "resource", "order", "find-node"]) $(id).oninput = drawHeat;
  hover($("heat"), (x, y) => describeCell(x, y));
}

// Decisions

function filterDecisions() {
  const [, field, value] = $("show").value.match(/^(\w+):(.*)/s) ?? [], sought = $("find-decision").value.trim().toLowerCase();
  const rows = [...document.querySelectorAll("details")];
  for (const row of rows) {
    const text = `${row.firstElementChild.textContent} ${row.dataset.instance} ${row.querySelector(".instances")?.textContent ?? ""}`.toLowerCase();
    row.hidden = field && row.dataset[field] !== value || !text.includes(sought);
    // A search for one of a request's instances shows that one's explanation alone.
    const parts = [...row.querySelectorAll("[data-about]")];
    const found = parts.filter(part => part.dataset.about.toLowerCase().includes(sought));
    for (const part of parts) part.hidden = found.length > 0 && !found.includes(part);
  }
  $("matches").textContent = field || sought ? `Showing ${rows.filter(row => !row.hidden).length} of the ${rows.length} listed.` : "";
}

function startDecisions() {
  $("show").oninput = $("find-decision").oninput = filterDecisions;
  for (const link of document.querySelectorAll("a[data-cause]")) {
    link.onclick = () => {
      $("show").value = `cause:${link.dataset.cause}`;
      $("find-decision").value = "";
      filterDecisions();
    };
  }
}

function draw() {
  drawTimeline();
  drawHeat();
}

startTimeline();
startHeat();
startDecisions();
draw();
addEventListener("resize", draw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
