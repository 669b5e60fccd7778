// Draws the data of timeline.py. Times are nanoseconds from the first thing drawn.
"use strict";

const run = JSON.parse(byId("run").textContent);
const canvas = byId("lanes"), threads = byId("threads"), deep = byId("deep"), pen = canvas.getContext("2d");

const RULER = 24, GAP = 7, LABEL = 17, NARROW = 640, USUAL_DEPTH = 10, MAX_DEPTH = 200, MIN_BOX = 3, MIN_VIEW = 100, MANY_LANES = 16;
const COLOURS = { compute: "compute", comm: "comm", copy: "copy", calls: "host", blocked: "wait", ranges: "range0" };
const FONT = "11.5px system-ui, sans-serif";
const partial = run.detailed.reduce((sum, [from, to]) => sum + to - from, 0) < run.duration;

let view = { from: 0, span: run.duration };
let marked = null; // a finding's start, end and lane
let found = null; // for each name, whether the search matches it
let lanes = [], left = 0, width = 0, height = 0, rowHeight = 0, palette = {};

function duration(time) {
  const unit = Math.min(Math.floor(Math.log10(Math.max(time, 1)) / 3), 3);
  return `${Number((time / 1000 ** unit).toPrecision(3))} ${["ns", "µs", "ms", "s"][unit]}`;
}

const moment = (time) => duration(Math.max(time + run.zero, 0));

// A lane's rows: its ranges by depth, then its calls or its work.
function rowsOf(lane) {
  const nested = [], flat = [], enclosing = [], columns = lane.events;
  let start = 0;
  columns.start.forEach((delta, at) => {
    start += delta;
    const event = {
      start, end: start + columns.duration[at], name: columns.name[at],
      layer: run.layers[columns.layer[at]], bytes: columns.bytes[at], open: columns.open[at],
    };
    if (event.layer !== "ranges") return flat.push(event);
    while (enclosing.length && enclosing.at(-1) <= start) enclosing.pop();
    if (enclosing.length < MAX_DEPTH) (nested[enclosing.length] ??= []).push(event);
    enclosing.push(event.end);
  });
  if (lane.cells.ranges) nested[0] ??= [];
  // Of a deep lane, the frames that are around everything are the first to be left out.
  const first = Math.max(Math.min(nested.findIndex((events) => events.length > 1), nested.length - USUAL_DEPTH), 0);
  const rows = nested.map((events, depth) => ({
    events, cells: depth === first ? lane.cells.ranges : null, layers: ["ranges"],
    extra: depth < first || depth >= first + USUAL_DEPTH,
  }));
  const layers = lane.stream ? ["compute", "comm", "copy"] : ["calls", "blocked"];
  if (flat.length || lane.cells.any || !rows.length) rows.push({ events: flat, cells: lane.cells.any, layers });
  for (const row of rows) {
    row.lane = lane;
    for (const event of row.events) event.row = row;
  }
  return rows;
}

// On a narrow page a lane's label is above it, and its rows are tall enough for a finger.
function layOut() {
  const narrow = canvas.clientWidth < NARROW;
  pen.font = FONT;
  const longest = Math.max(...run.lanes.map((lane) => pen.measureText(lane.label).width));
  left = narrow ? 0 : Math.ceil(Math.min(longest + 12, canvas.clientWidth / 4));
  width = Math.max(canvas.clientWidth - left, 1);
  rowHeight = narrow ? 24 : 18;
  lanes = run.lanes.filter((lane) => lane.stream || threads.checked);
  height = RULER + GAP;
  for (const lane of lanes) {
    lane.top = height;
    lane.rows = lane.allRows.filter((row) => deep.checked || !row.extra);
    height += narrow ? LABEL : 0;
    for (const row of lane.rows) [row.top, height] = [height, height + rowHeight];
    lane.bottom = height;
    height += GAP;
  }
  canvas.style.height = `${height}px`;
  draw();
}

const xOf = (time) => left + ((time - view.from) / view.span) * width;
const timeOf = (x) => view.from + ((x - left) / width) * view.span;
const isDetailed = (time) => run.detailed.some(([from, to]) => from <= time && time < to);
const isInView = ({ start, end }) => end >= view.from && start <= view.from + view.span;
const chosenEvent = () => (chosen?.figure.element === canvas ? chosen.mark : null);

function shade(from, to, top, tall) {
  const a = Math.max(xOf(from), left), b = Math.min(xOf(to), left + width);
  if (b >= a) pen.fillRect(a, top, Math.max(b - a, 1), tall);
}

// Anything at all shows, and so does any gap.
function bar(column, top, share, colour) {
  const tall = share > 0.9999 ? rowHeight - 1 : Math.min(Math.max(share * (rowHeight - 1), 2), rowHeight - 3);
  pen.fillStyle = palette[colour];
  pen.fillRect(left + column, top + rowHeight - 1 - tall, 1, tall);
}

function drawCells(lane, row) {
  for (let column = 0; row.cells && column < width; column++) {
    const from = timeOf(left + column), to = timeOf(left + column + 1);
    if (isDetailed(from)) continue;
    const first = Math.floor(from / run.cell), last = Math.max(Math.ceil(to / run.cell), first + 1);
    const sum = (cells) => (cells ?? []).slice(first, last).reduce((a, b) => a + b, 0);
    const main = row.layers.reduce((a, b) => (sum(lane.cells[b]) > sum(lane.cells[a]) ? b : a));
    if (sum(row.cells)) bar(column, row.top, sum(row.cells) / (last - first) / run.full, COLOURS[main]);
  }
}

function drawBox(event, a, b, top) {
  pen.globalAlpha = found && !found[event.name] ? 0.3 : 1;
  pen.fillStyle = palette[event.layer === "ranges" ? `range${event.name % 3}` : COLOURS[event.layer]];
  pen.fillRect(a, top, b - a - 0.5, rowHeight - 1);
  if (event.open) {
    pen.strokeStyle = palette.bad;
    pen.strokeRect(a, top + 0.5, b - a, rowHeight - 2);
  }
  if (b - a > 28) {
    pen.fillStyle = palette.ink;
    pen.fillText(fitted(run.names[event.name][0], b - a - 7), a + 3, top + rowHeight / 2 + 4, b - a - 5);
  }
  pen.globalAlpha = 1;
}

function fitted(text, room) {
  const full = pen.measureText(text).width;
  return full <= room ? text : `${text.slice(0, Math.max((text.length * room) / full - 2, 0))}…`;
}

function drawEvents({ events, top }) {
  const busy = new Float32Array(width + 1), longest = new Float32Array(width + 1), layer = [];
  const hits = new Set(), end = view.from + view.span;
  let covered = left;
  for (const event of events) {
    if (event.start > end) break;
    if (event.end < view.from) continue;
    const a = Math.max(xOf(event.start), left), b = Math.min(xOf(event.end), left + width);
    if (found?.[event.name]) hits.add(Math.floor(a));
    if (b - a >= MIN_BOX) {
      drawBox(event, a, b, top);
    } else {
      for (let column = Math.floor(a - left); column <= b - left; column++) {
        const part = Math.min(b, left + column + 1) - Math.max(a, covered, left + column);
        busy[column] += Math.max(part, 0);
        if (b - a >= longest[column]) [longest[column], layer[column]] = [b - a, event.layer];
      }
    }
    covered = Math.max(covered, b);
  }
  layer.forEach((name, column) => bar(column, top, busy[column], COLOURS[name]));
  pen.fillStyle = palette.bad;
  for (const x of hits) pen.fillRect(x, top + rowHeight - 3, 2, 3);
}

function drawRuler() {
  const rough = view.span * Math.min(120 / width, 0.2), power = 10 ** Math.floor(Math.log10(rough));
  const step = Math.max(power * [1, 2, 5, 10].find((factor) => factor * power >= rough), 1);
  const first = Math.ceil((view.from + run.zero) / step) * step - run.zero;
  for (let time = first; time < view.from + view.span; time += step) {
    pen.fillStyle = palette.rule;
    pen.fillRect(Math.round(xOf(time)), 6, 1, height);
    const label = time === first || first === -run.zero ? moment(time) : `+${duration(time - first)}`;
    pen.fillStyle = palette.dim;
    if (xOf(time) + 4 + pen.measureText(label).width <= left + width) pen.fillText(label, xOf(time) + 4, 16);
  }
  const steps = run.steps.filter((time) => time >= view.from && time <= view.from + view.span);
  pen.fillStyle = palette.accent;
  if (steps.length < width / 6) for (const time of steps) pen.fillRect(xOf(time) - 1, RULER - 5, 2, 9);
}

// A finding's stretch is tinted, and its label stands on top of the part that is in view.
function drawMarked() {
  const label = byId("marked");
  label.hidden = !marked || !isInView(marked);
  if (label.hidden) return;
  const { start, end, lane } = marked;
  pen.fillStyle = palette.accent;
  for (const time of [start, end]) shade(time, time, 0, height);
  if (lanes.includes(lane)) for (const y of [lane.top - 4, lane.bottom + 1]) shade(start, end, y, 2);
  pen.globalAlpha = 0.12;
  shade(start, end, 0, height);
  pen.globalAlpha = 1;
  const a = Math.max(xOf(start), left), b = Math.min(xOf(end) + 1, left + width);
  label.style.minWidth = `${b - a}px`;
  label.style.left = `${Math.max(Math.min((a + b - label.offsetWidth) / 2, left + width - label.offsetWidth), 0)}px`;
}

function drawChosen(event) {
  if (!event || !isInView(event)) return;
  const a = Math.max(xOf(event.start), left), b = Math.min(xOf(event.end), left + width);
  [pen.strokeStyle, pen.lineWidth] = [palette.text, 2];
  pen.strokeRect(a - 1, event.row.top - 1, b - a + 2, rowHeight + 1);
}

function draw() {
  const style = getComputedStyle(canvas), scale = devicePixelRatio;
  palette = new Proxy({}, { get: (known, name) => (known[name] ??= style.getPropertyValue(`--${name}`)) });
  [canvas.width, canvas.height] = [canvas.clientWidth * scale, height * scale];
  pen.scale(scale, scale);
  pen.font = FONT;
  drawRuler();
  for (const lane of lanes) {
    pen.fillStyle = palette.rule;
    pen.fillRect(0, lane.top - 4, left + width, 1);
    pen.fillStyle = lane.stream ? palette.text : palette.dim;
    pen.fillText(fitted(lane.label, (left || width) - 8), 0, lane.top + (left ? 13 : 11));
    pen.fillStyle = palette.missing;
    for (const [from, to] of lane.missing) shade(from, to, lane.rows[0].top, lane.rows.length * rowHeight - 1);
    for (const row of lane.rows) {
      drawCells(lane, row);
      drawEvents(row);
    }
  }
  drawMarked();
  drawChosen(chosenEvent());
  const summarised = partial && !(isDetailed(view.from) && isDetailed(view.from + view.span - 1));
  const status = `Showing ${duration(view.span)} from ${moment(view.from)}${summarised ? ", summarised" : ""}`;
  if (byId("view").textContent !== status) byId("view").textContent = status;
}

const allowed = (span) => Math.min(Math.max(span, MIN_VIEW), run.duration);

function show(from, span) {
  view = { from: Math.min(Math.max(from, 0), run.duration - allowed(span)), span: allowed(span) };
  tip.hidden = true;
  draw();
}

// The time that it is about keeps its place: the chosen event's, or else the middle one.
function zoom(factor, about) {
  const event = chosenEvent(), middle = event && (event.start + event.end) / 2;
  about ??= event && isInView({ start: middle, end: middle }) ? middle : view.from + view.span / 2;
  const span = allowed(view.span * factor);
  show(about - ((about - view.from) * span) / view.span, span);
}

function frame(from, to) {
  const span = allowed((to - from) * 1.5);
  show((from + to - span) / 2, span);
}

const pan = (share) => show(view.from + view.span * share, view.span);
const fit = () => show(0, run.duration);

for (const lane of run.lanes) lane.allRows = rowsOf(lane);
deep.parentNode.hidden = !run.lanes.some(({ allRows }) => allRows.some((row) => row.extra));
threads.checked = run.lanes.length <= MANY_LANES || !run.lanes.some((lane) => lane.stream);
matchMedia("(prefers-color-scheme: dark)").onchange = draw;
layOut();
new ResizeObserver(() => canvas.clientWidth !== left + width && requestAnimationFrame(layOut)).observe(canvas);
