// Making elements and words. Names and comments come from users, and become only text nodes.

const byId = (id) => document.getElementById(id);
const LONGEST_NAME = 60;

function fill(node, attributes, children) {
  for (const [key, value] of Object.entries(attributes)) {
    if (key === "onclick") node.onclick = value;
    else node.setAttribute(key, value);
  }
  node.append(...children.filter((child) => child || child === 0));
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("curve").namespaceURI, tag), attributes, children);

// Give an element these children. Those that it has already stay, so that a press on one still
// becomes a click, and the keyboard's focus goes to the button that takes its own one's place.
function redraw(id, ...children) {
  const node = byId(id), drawn = fill(node.cloneNode(false), {}, children);
  const buttons = () => [...node.querySelectorAll("button")], focused = buttons().indexOf(document.activeElement);
  adopt(node, drawn);
  if (focused >= 0) (buttons()[focused] ?? buttons().at(-1))?.focus({ preventScroll: true });
}

function adopt(node, drawn) {
  const children = [...drawn.childNodes];
  for (const [index, child] of children.entries()) {
    const old = node.childNodes[index];
    if (!old) node.append(child);
    else if (!old.cloneNode(false).isEqualNode(child.cloneNode(false))) old.replaceWith(child);
    else if (old.nodeType === Node.ELEMENT_NODE) {
      old.onclick = child.onclick;
      adopt(old, child);
    }
  }
  while (node.childNodes.length > children.length) node.lastChild.remove();
}

// A button that is really disabled would lose the focus.
const enable = (id, isEnabled) => byId(id).setAttribute("aria-disabled", !isEnabled);
const reveal = (id, isShown) => (byId(id).hidden = !isShown);

function scrollToCurrent(id) {
  const list = byId(id), entry = list.querySelector('[aria-current="true"]');
  if (!entry) return;
  const top = entry.offsetTop - list.scrollTop;
  if (top < 0 || top + entry.offsetHeight > list.clientHeight) {
    list.scrollTop = entry.offsetTop - (list.clientHeight - entry.offsetHeight) / 2;
  }
}

const short = (text) => (text.length > LONGEST_NAME ? `${text.slice(0, 29)}…${text.slice(-29)}` : text);
const name = (text) => html("bdi", {}, short(text));
const signed = (value) => (value <= -0.005 ? "−" : "+") + Math.abs(value).toFixed(2);
const percent = (share) => `${Math.round(100 * share)}%`;
const points = (score) => (score === 0.5 ? "" : Math.floor(score)) + (score % 1 ? "½" : "");
const count = (n, thing) => `${n.toLocaleString("en")} ${thing}${n === 1 ? "" : "s"}`;
const chip = (onclick, isCurrent, ...label) => html("button", { onclick, "aria-current": isCurrent }, ...label);
