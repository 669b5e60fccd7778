// Whatever is drawn gives its details to a hover, a click, a tap or the arrow keys.
"use strict";

const byId = (id) => document.getElementById(id);
const sheet = byId("details"), tip = byId("tip");
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const HEAD_LENGTH = 80, FINGER = 16;

let chosen = null; // a figure, and the one of its marks whose details are open

const least = (things, cost) =>
  things.reduce(([best, low], each) => (cost(each) < low ? [each, cost(each)] : [best, low]), [null, Infinity])[0];

function tell(element, { lines: [head, ...facts], full = head }) {
  const short = head.length > HEAD_LENGTH ? `${head.slice(0, HEAD_LENGTH - 1).toWellFormed()}…` : head;
  const part = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  element.replaceChildren(part("b", short), ...facts.map((fact) => part("p", fact)));
  if (full !== short) element.append(part("code", full));
}

function hover(details, { clientX, clientY }) {
  tip.hidden = !details;
  if (!details) return;
  tell(tip, details);
  tip.style.left = `${Math.max(Math.min(clientX + 14, innerWidth - tip.offsetWidth - 20), 0)}px`;
  tip.style.top = `${clientY + 24 + tip.offsetHeight < innerHeight ? clientY + 16 : clientY - 12 - tip.offsetHeight}px`;
}

function choose(figure, mark) {
  const before = chosen;
  chosen = mark ? { figure, mark } : null;
  before?.figure.highlight(before.mark, false);
  [sheet.hidden, tip.hidden] = [!mark, true];
  if (!mark) return;
  // So that Tab leads from the figure to its details.
  if (figure.element.nextElementSibling !== sheet.parentNode) figure.element.after(sheet.parentNode);
  tell(byId("told"), figure.details(mark));
  byId("told").scrollTop = 0;
  figure.highlight(mark, true);
}

// Chooses a mark, and scrolls the page if that is out of sight or under something.
function goTo(figure, mark) {
  if (!mark) return;
  figure.reveal(mark);
  choose(figure, mark);
  const { top, bottom } = figure.box(mark), y = (top + bottom) / 2;
  if (!figure.element.contains(document.elementFromPoint(innerWidth / 2, y))) scrollBy(0, y - innerHeight / 2);
}

function closeDetails() {
  if (sheet.contains(document.activeElement)) chosen.figure.element.focus({ preventScroll: true });
  choose(null, null);
}

// A figure has an element, and these functions of its marks:
//   at(pointer, slack), beside(mark or null, dx, dy)   find one
//   details(mark), box(mark)                           its lines and full name; its place in the window
//   reveal(mark), highlight(mark, on)
function listen(figure, { hovers = true, sideways = true } = {}) {
  const { element } = figure;
  let slack = 0;
  element.addEventListener("pointerdown", ({ pointerType }) => (slack = pointerType === "mouse" ? 2 : FINGER));
  element.addEventListener("pointerleave", () => (tip.hidden = true));
  element.addEventListener("pointermove", (pointer) => {
    const mark = hovers && pointer.pointerType === "mouse" && !pointer.buttons && figure.at(pointer, 2);
    hover(mark && mark !== chosen?.mark && figure.details(mark), pointer);
  });
  element.addEventListener("click", (pointer) => {
    const selecting = !getSelection().isCollapsed && element.contains(getSelection().anchorNode);
    if (selecting || pointer.target.closest("button")) return;
    choose(figure, figure.at(pointer, slack));
    sheet.classList.toggle("above", pointer.clientY > innerHeight - sheet.offsetHeight - 2 * FINGER);
  });
  element.addEventListener("keydown", (press) => {
    const [dx, dy] = ARROWS[press.key] ?? [];
    if (!(dy || (dx && sideways)) || press.altKey || press.ctrlKey || press.metaKey) return;
    press.preventDefault();
    goTo(figure, figure.beside(chosen?.figure === figure ? chosen.mark : null, dx, dy));
  });
}

// A figure whose marks are elements of the page.
function figureOf(element, selector, details) {
  const box = (mark) => mark.getBoundingClientRect(), marks = () => [...element.querySelectorAll(selector)];
  const away = ({ left, right, top, bottom }, x, y) =>
    Math.hypot(Math.max(left - x, x - right, 0), Math.max(top - y, y - bottom, 0));
  const nearest = (some, x, y) => least(some, (mark) => away(box(mark), x, y));
  return {
    element, box, details,
    at({ target, clientX: x, clientY: y }, slack) {
      const mark = target.closest(selector) ?? (slack === FINGER ? nearest(marks(), x, y) : null);
      return mark && away(box(mark), x, y) <= slack + 1 ? mark : null;
    },
    beside(mark, dx, dy) {
      const all = marks();
      if (!mark || dx) return all[mark ? all.indexOf(mark) + dx : 0];
      const { left, right, top, bottom } = box(mark);
      const beyond = all.filter((each) => (dy > 0 ? box(each).top > bottom - 2 : box(each).bottom < top + 2));
      const x = (left + right) / 2, y = dy > 0 ? bottom : top;
      const over = beyond.filter((each) => box(each).left <= x && x <= box(each).right);
      return nearest(over.length ? over : beyond, x, y);
    },
    reveal: (mark) => mark.scrollIntoView({ block: "nearest", inline: "nearest" }),
    highlight: (mark, on) => mark.classList.toggle("chosen", on),
  };
}

for (const element of document.querySelectorAll(".figure")) {
  listen(figureOf(element, "[data-tip]", ({ dataset }) => ({ lines: dataset.tip.split("\n"), full: dataset.full })));
}
for (const [id, dx] of [["previous", -1], ["next", 1]]) {
  byId(id).onclick = () => goTo(chosen.figure, chosen.figure.beside(chosen.mark, dx, 0));
}
byId("close").onclick = closeDetails;
addEventListener("keydown", ({ key }) => key === "Escape" && closeDetails());
