// The page. Its scripts are joined into one module, in this order:
//
//   dom       elements and words             heading   who played, and who won
//   board     the board itself               verdict   the card on a move, and its marks
//   place     what is shown, and `go`        curve     the value over the game
//   lists     moves, games and players
//
// A live page adds server, analysis and play. Every change goes through `go` or `draw`.

const board = new Board((move) => hooks.choose(move.action));

const mistakes = () => allGames().flatMap((each, number) =>
  each.verdicts.flatMap((verdict, index) => (isMistake(verdict) ? [{ game: number, played: index + 1 }] : [])));

function nextBlunder() {
  const now = place.played + isBetterLine();
  go(mistakes().find((each) => each.game > place.game || (each.game === place.game && each.played > now)) ?? mistakes()[0]);
}

function drawBoard() {
  const position = positionNow(), marks = marksNow(), { heat, rings } = marks;
  board.show(position, marks, hooks.legal(), Boolean(hooks.choose));
  reveal("layers", "board" in position);
  reveal("line-option", game.verdicts.length);
  const ring = (kind, words) => [html("i", { class: kind }), words];
  redraw("ring-key", ...ring("played", "played "), ...(rings.best ? ring("best", "best now") : rings.better ? ring("better", "better") : []));
  const shades = [0.01, 0.1, 0.5, 1].flatMap((share) => [html("b", { style: `--strength: ${percent(heatStrength(share))}` }), percent(share)]);
  redraw("heat-key", ...(heat.length ? [`${marks.key}:`, html("span", { style: "white-space: nowrap" }, ...shades)] : []));
}

function drawButtons() {
  const isAtStart = !place.played && !place.depth;
  const isLast = place.depth ? place.depth === place.line.length : place.played === game.steps.length;
  for (const id of ["first", "back"]) enable(id, !isAtStart);
  enable("forward", !isLast);
  enable("last", !isLast || place.depth);
  enable("blunder", mistakes().length);
  reveal("blunder", allGames().some((each) => each.verdicts.length));
}

// What each button does. A key names the control that it stands for.

let isKeyHeld = false;
const KEYS = { home: "first", arrowleft: "back", arrowright: "forward", end: "last", b: "blunder", h: "heat", l: "line" };

function bind(actions) {
  for (const [id, action] of Object.entries(actions)) {
    byId(id).onclick = () => void (byId(id).getAttribute("aria-disabled") !== "true" && action());
  }
}

function isBoardInView() {
  const { top, bottom, height } = byId("board").getBoundingClientRect();
  return Math.min(bottom, innerHeight) - Math.max(top, 0) > Math.min(height, innerHeight) / 3;
}

function onKey(event) {
  const key = event.key.toLowerCase(), isTyping = event.target.matches("select, #move");
  const scrolls = /^(arrow|home|end)/.test(key) && !isBoardInView();
  if (!game || isTyping || scrolls || event.ctrlKey || event.metaKey || event.altKey) return;
  // Only the arrows repeat. A held U would take back the whole game.
  if (event.repeat && !key.startsWith("arrow")) return;
  const nextGame = place.game + ({ arrowup: -1, arrowdown: 1 }[key] ?? NaN);
  isKeyHeld = event.repeat;
  if (key in KEYS && !byId(KEYS[key]).closest("[hidden]")) byId(KEYS[key]).click();
  else if (key === "escape" && place.depth) leaveLine();
  else if (gameOf(nextGame)) go({ game: nextGame }, isKeyHeld);
  else return;
  isKeyHeld = false;
  event.preventDefault();
}

views.push(drawBoard, drawButtons);
bind({
  first: () => go({ played: 0 }),
  back: () => step(-1, isKeyHeld),
  forward: () => step(1, isKeyHeld),
  last: () => go({ played: Infinity }),
  blunder: nextBlunder,
  heat: draw,
  line: draw,
});
document.onkeydown = onKey;
window.onpopstate = followAddress;

if (posts.images) followAddress();
else {
  watch(() => {
    KEYS.a = "analyse";
    startAnalysis();
    if (posts.settings.opponents) startPlay();
    return followAddress();
  });
}
