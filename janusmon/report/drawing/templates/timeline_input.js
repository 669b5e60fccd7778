// What moves about the timeline: pointers, keys, Find and the findings' buttons.
"use strict";

const fingers = new Map(); // the x of each pointer that is down
let travelled = 0; // since the last one went down

const rowsShown = () => lanes.flatMap((lane) => lane.rows);
const across = ({ clientX }) => clientX - canvas.getBoundingClientRect().left;
const distance = (event, time) => Math.max(event.start - time, time - event.end, 0);

const plot = {
  element: canvas,
  at(pointer, slack) {
    const x = across(pointer), y = pointer.clientY - canvas.getBoundingClientRect().top, time = timeOf(x);
    const row = rowsShown().find(({ top }) => top <= y && y < top + rowHeight);
    const event = row && x >= left && least(row.events, (each) => distance(each, time));
    return event && distance(event, time) <= (slack / width) * view.span ? event : null;
  },
  beside(event, dx, dy) {
    const rows = rowsShown().filter(({ events }) => events.length), end = view.from + view.span;
    if (!event) {
      const firsts = rows.flatMap(({ events }) => events.find(isInView) ?? []);
      return firsts.find(({ row }) => row.lane === marked?.lane) ?? firsts[0] ?? rows[0]?.events[0];
    }
    if (dx) return event.row.events[event.row.events.indexOf(event) + dx];
    const time = (Math.max(event.start, view.from) + Math.min(event.end, end)) / 2;
    // Rows with nothing in view are passed over, so that the plot stays still.
    const open = rows.filter((row) => row === event.row || row.events.some(isInView));
    const events = open[open.indexOf(event.row) + dy]?.events ?? [];
    return least(events.filter(isInView), (each) => distance(each, time));
  },
  details({ name, start, end, open, bytes, row }) {
    const [short, full = short] = run.names[name], time = end - start;
    const lines = [short, `${open ? "Never ended; open for " : ""}${duration(time)}, at ${moment(start)}, on ${row.lane.label}`];
    const rate = time && !open ? `, ${(bytes / time).toPrecision(3)} GB/s` : "";
    if (bytes > 0) lines.push(`${bytes.toLocaleString("en")} bytes${rate}`);
    return { lines, full };
  },
  box({ row }) {
    const top = canvas.getBoundingClientRect().top + row.top;
    return { top, bottom: top + rowHeight };
  },
  reveal(event) {
    if (!lanes.includes(event.row.lane)) threads.click();
    if (!rowsShown().includes(event.row)) deep.click();
    if (!isInView(event)) show(event.start - view.span / 2, view.span);
  },
  highlight: draw,
};

// One pointer pans. With two, the times under them stay under them.
function drag(pointer) {
  if (!fingers.has(pointer.pointerId)) return;
  const from = fingers.get(pointer.pointerId), to = across(pointer);
  const other = [...fingers].find(([id]) => id !== pointer.pointerId)?.[1];
  if (other === undefined && !travelled && Math.abs(to - from) < 4) return;
  fingers.set(pointer.pointerId, to);
  travelled += Math.abs(to - from);
  if (other === undefined) pan((from - to) / width);
  else zoom(Math.max(Math.abs(from - other), FINGER) / Math.max(Math.abs(to - other), FINGER), timeOf(other));
}

canvas.onpointerdown = (pointer) => {
  if (pointer.button) return;
  canvas.setPointerCapture(pointer.pointerId);
  fingers.set(pointer.pointerId, across(pointer));
  travelled = 0;
};
canvas.onpointermove = drag;
canvas.onpointerup = canvas.onpointercancel = ({ pointerId }) => fingers.delete(pointerId);
canvas.onclick = (click) => travelled && click.stopImmediatePropagation();
canvas.ondblclick = (pointer) => {
  const event = plot.at(pointer, 2);
  if (event) frame(event.start, event.end);
  else zoom(0.5, timeOf(across(pointer)));
};
// Until the plot is clicked, the wheel scrolls the page.
canvas.onwheel = (wheel) => {
  if (document.activeElement !== canvas && !wheel.ctrlKey) return;
  wheel.preventDefault();
  if (Math.abs(wheel.deltaX) > Math.abs(wheel.deltaY)) pan(wheel.deltaX / width);
  else zoom(1.003 ** wheel.deltaY, timeOf(Math.max(across(wheel), left)));
};
canvas.onkeydown = ({ key, ctrlKey, metaKey }) => {
  const event = chosenEvent(), enter = () => event && frame(event.start, event.end);
  const keys = { w: () => zoom(0.5), s: () => zoom(2), a: () => pan(-0.2), d: () => pan(0.2), 0: fit, enter };
  if (!ctrlKey && !metaKey) keys[key.toLowerCase()]?.();
};
listen(plot);

byId("zoom-in").onclick = () => zoom(0.5);
byId("zoom-out").onclick = () => zoom(2);
byId("fit").onclick = fit;
byId("summarised").hidden = !partial;
byId("detail").hidden = !run.detailed.length;
byId("detail").onclick = () => {
  const [from, to] = least(run.detailed, ([start, end]) => start - end);
  show(from, to - from);
};
threads.onchange = deep.onchange = () => {
  if (chosenEvent()) closeDetails();
  layOut();
};

// A name may be typed as any part of the page shows it. An ellipsis stands for what was cut, and a
// flame's N for a number. Failing that, its words may come in any order, as they do in a name's tag.
function namesLike(typed) {
  const plain = (text) => text.toLowerCase().replace(/\s+/g, " ").trim();
  const pieces = typed.split(/…|\.\.\.|(?<![A-Za-z])N(?![A-Za-z])/).map(plain).filter(Boolean);
  if (!pieces.length) return null;
  const inOrder = (form) => {
    let at = 0;
    return pieces.every((piece) => (at = form.indexOf(piece, at) + piece.length) >= piece.length);
  };
  const names = run.names.map((forms) => forms.map(plain)), close = names.map((forms) => forms.some(inOrder));
  const words = plain(typed).replace(/ #\d+$/, "").match(/[\p{L}\p{N}_]+/gu);
  if (close.includes(true) || !words) return close;
  return names.map((forms) => words.every((word) => forms.some((form) => form.includes(word))));
}

let matches = [];
byId("find").oninput = ({ target }) => {
  found = namesLike(target.value);
  const rows = run.lanes.flatMap((lane) => lane.allRows);
  matches = rows.flatMap(({ events }) => events.filter(({ name }) => found?.[name]));
  matches.sort((a, b) => a.start - b.start);
  const count = `${matches.length.toLocaleString("en")} ${matches.length === 1 ? "match" : "matches"}`;
  byId("matches").textContent = found ? count : "";
  draw();
};
byId("find").addEventListener("keydown", ({ key }) => key === "Enter" && byId("find-next").click());
byId("find-next").onclick = () => {
  const at = matches.indexOf(chosenEvent());
  goTo(plot, at < 0 ? (matches.find(({ end }) => end >= view.from) ?? matches[0]) : matches[(at + 1) % matches.length]);
};

for (const button of document.querySelectorAll("button[data-start]")) {
  button.onclick = () => {
    const { dataset } = button, lane = run.lanes.find(({ id }) => id === Number(dataset.lane));
    const [start, end] = [dataset.start, dataset.end].map((time) => Number(BigInt(time) - BigInt(run.origin)));
    marked = { start, end, lane };
    byId("marked").textContent = `${dataset.rule}: ${duration(end - start)}${lane ? ` on ${lane.label}` : ""}`;
    if (lane && !lanes.includes(lane)) threads.click();
    closeDetails();
    frame(start, end);
    canvas.closest("section").scrollIntoView();
    if (lane) scrollBy(0, Math.max(canvas.getBoundingClientRect().top + lane.rows[0].top - 0.85 * innerHeight, 0));
    canvas.focus({ preventScroll: true });
  };
}
