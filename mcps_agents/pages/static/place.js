// What there is to show, which position of it is shown, and the address that says so.

// The posts are "summary", "boards", and "game 0" and so on. A file also has its "images". A server
// also posts "settings", "analysis" and "notice".
const posts = JSON.parse(byId("data").textContent) ?? {};
const imageOf = (number) => posts.images?.[number] ?? `images/${number}`;
const gameOf = (number) => posts[`game ${number}`];
const allGames = () => Array.from({ length: Object.keys(posts).filter((key) => key.startsWith("game ")).length }, (_, n) => gameOf(n));

// The position after `played` of a game's moves, and then `depth` steps into a `line` of others.
// A step is a move with the frame that it leads to.
let place = { game: 0, played: 0, line: [], depth: 0 };
let game;

// The scripts of a live page replace these.
const hooks = {
  line: async ({ game, played }, actions) => gameOf(game).verdicts[played]?.better ?? [],
  start: () => ({ game: 0, played: 0 }),
  moved() {},
  marks() {},
  legal: () => NO_MOVES,
  choose: null,
};
const NO_MOVES = [];
const views = []; // Each draws a part of the page.
const draw = () => views.forEach((view) => view());

const branch = () => place.line.slice(0, place.depth);
const lastStep = () => branch().at(-1) ?? game.steps[place.played - 1];
const verdictNow = () => (place.depth ? undefined : game.verdicts[place.played - 1]);
const startsWith = (line, actions) => actions.every((action, index) => line[index]?.action === action);
const isBetterLine = () => place.depth > 0 && startsWith(game.verdicts[place.played]?.better ?? [], branch().map((step) => step.action));

function positionNow() {
  const frames = [game.start, ...[...game.steps.slice(0, place.played), ...branch()].map((step) => step.frame)];
  const pieces = new Map();
  for (const [cell, sprite] of frames.flatMap((frame) => frame.changes ?? [])) {
    if (sprite === undefined) pieces.delete(cell);
    else pieces.set(cell, sprite);
  }
  return { ...frames.at(-1), pieces };
}

// A place that is `passing`, as under a held key, gets no entry of its own in the browser's history.
function go({ game: number = place.game, played = 0, line = [], depth = line.length }, passing = false) {
  game = gameOf(number);
  depth = Math.min(depth, line.length);
  place = { game: number, played: Math.max(0, Math.min(played, game.steps.length)), line: depth ? line : [], depth };
  hooks.moved();
  draw();
  scrollToCurrent("moves");
  scrollToCurrent("games");
  remember(passing);
}

// Go where the game or the address leads. This adds no entry either, but a reload must find it at once.
function goAlong(at) {
  go(at, true);
  writeAddress("replaceState");
}

const leaveLine = () => go({ played: place.played + isBetterLine() });

function step(by, passing) {
  if (!place.depth) go({ played: place.played + by }, passing);
  else if (place.depth + by > 0) go({ ...place, depth: place.depth + by }, passing);
  else leaveLine();
}

// The address. In a notebook's frame it would be the notebook's history that changed.

let lateEntry;

function writeAddress(method) {
  const line = place.depth ? `&line=${branch().map((step) => step.action)}` : "";
  const address = `#game=${place.game}&move=${place.played}${line}`;
  clearTimeout(lateEntry);
  if (window === window.top && address !== location.hash) history[method](null, "", address);
}

// Safari refuses a hundred changes in quick succession.
function remember(passing) {
  clearTimeout(lateEntry);
  if (passing) lateEntry = setTimeout(writeAddress, 100, "replaceState");
  else writeAddress("pushState");
}

async function followAddress() {
  const fields = new URLSearchParams(location.hash.slice(1)), number = (key) => parseInt(fields.get(key)) || 0;
  if (!fields.has("game") || !gameOf(number("game"))) return goAlong(hooks.start());
  const at = { game: number("game"), played: Math.max(0, number("move")) };
  const actions = fields.get("line")?.split(",").map(Number) ?? [];
  const isInGame = at.played <= gameOf(at.game).steps.length; // its moves may have been undone
  const line = actions.length && isInGame ? await hooks.line(at, actions) : [];
  goAlong({ ...at, line, depth: startsWith(line, actions) ? actions.length : 0 });
}
