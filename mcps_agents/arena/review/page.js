
"use strict";
// Names and comments come from users. They reach the page only as text nodes.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const PLAYED = "#e0261a", BETTER = "#0a9648", HEAT = "#8018a8";
const STONES = ["#17171b", "#fafaf7"], UNITS = ["#c0392b", "#24589c"];
const CURVE = { left: 34, right: 412, middle: 62, reach: 54 };
const LONGEST_NAME = 60, STEPS_DRAWN = 6;

// The board shows the position after `played` moves, with the next move marked on it.
let game = data.games[0], played = 0;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(byId("curve").namespaceURI, tag), attributes, children);
const short = (text) => (text.length > LONGEST_NAME ? `${text.slice(0, 29)}…${text.slice(-29)}` : text);
const name = (text) => html("bdi", {}, short(text));
const signed = (value) => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(2);
const count = (n, thing) => `${n} ${thing}${n === 1 ? "" : "s"}`;
const hasBetter = (move) => move.line[0] !== move.move;

// The board

function piecesNow() {
  const pieces = new Map();
  for (const frame of game.frames.slice(0, played + 1)) {
    for (const [cell, ...piece] of frame.changes) {
      if (piece.length) pieces.set(cell, piece);
      else pieces.delete(cell);
    }
  }
  return pieces;
}

function drawScene(frame, move) {
  const board = data.boards[frame.board], [width, height] = board.size;
  const radius = board.grid === "lines" ? 0.47 : 0.41, hasStones = board.grid !== "squares";
  const picture = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "The board" },
    svg("image", { href: data.images[board.image], width, height }));
  const disc = (cell, r, style) =>
    picture.append(svg("circle", { cx: board.centres[cell][0], cy: board.centres[cell][1], r, ...style }));
  const label = (cell, text, colour) => picture.append(
    svg("text", { x: board.centres[cell][0], y: board.centres[cell][1], fill: colour, "font-size": 0.44 }, text));
  const ring = (cell, colour, kind) =>
    disc(cell, radius + 0.02, { class: kind, fill: "none", stroke: colour, "stroke-width": 0.11 });

  if (move && byId("heat").checked) {
    const most = Math.max(...move.heat.map(([, share]) => share));
    for (const [cell, share] of move.heat) {
      const [x, y] = board.centres[cell];
      const points = board.corners.map(([right, down]) => `${x + right},${y + down}`).join(" ");
      // The root keeps the runners-up visible beside a move that took most visits.
      picture.append(svg("polygon", { class: "heat", points, fill: HEAT, opacity: 0.7 * Math.sqrt(share / most) }));
    }
  }
  const pieces = piecesNow();
  for (const [cell, [side, hitPoints]] of pieces) {
    const isUnit = hitPoints !== null, colour = (isUnit ? UNITS : STONES)[side];
    disc(cell, isUnit ? 0.35 : radius, { class: "piece", fill: colour, stroke: "#222", "stroke-width": 0.025 });
    if (isUnit) label(cell, hitPoints, "white");
    else if (cell === frame.last) disc(cell, 0.1, { fill: STONES[1 - side] });
  }
  if (frame.caption) {
    picture.append(svg("text", { x: width / 2, y: height - 0.5, fill: "#33291c", "font-size": 0.38 }, frame.caption));
  }
  if (!move) return picture;

  const taken = new Set(pieces.keys());
  const showsLine = byId("line").checked && hasBetter(move);
  if (move.cell !== null && hasStones) {
    disc(move.cell, radius, { fill: STONES[move.seat] });
    taken.add(move.cell);
  }
  // Among units, a numbered disc would look like one more unit.
  for (const [step, cell] of showsLine && hasStones ? move.line_cells.slice(0, STEPS_DRAWN).entries() : []) {
    if (cell === null || taken.has(cell)) continue;
    const side = (move.seat + step) % 2;
    disc(cell, 0.29, { class: "step", fill: STONES[side], opacity: 0.72 });
    label(cell, step + 1, STONES[1 - side]);
    taken.add(cell);
  }
  if (showsLine && move.line_cells[0] !== null) ring(move.line_cells[0], BETTER, "better");
  if (move.cell !== null) ring(move.cell, PLAYED, "played");
  return picture;
}

function drawBoard(frame, move) {
  if ("board" in frame) return drawScene(frame, move);
  if ("image" in frame) return html("img", { src: data.images[frame.image], alt: "The position" });
  const moves = game.moves.slice(0, played).map((each) => each.move).join(" ");
  if ("text" in frame) return html("pre", {}, frame.text);
  return html("p", { class: "card" }, `This game draws no picture. Moves so far: ${moves || "none"}`);
}

// The verdict on a move

function describe(move) {
  const lines = [];
  const say = (attributes, ...parts) => lines.push(html("p", attributes, ...parts));
  if (!move) {
    say({}, html("b", {}, `After ${count(played, "move")}`));
    say({}, game.outcome);
  } else {
    say({}, html("b", {}, `Move ${played + 1}: `, name(game.players[move.player]), ` plays ${move.move}`));
    const [word, kind] = !move.chosen ? ["From the opening", ""]
      : move.missed_win ? ["Misses a win in one", "bad"]
      : move.blunder ? ["Blunder", "bad"]
      : hasBetter(move) ? [`Loses ${move.loss.toFixed(2)}`, ""] : ["No better move found", "good"];
    const values = hasBetter(move) ? `${signed(move.value)} → ${signed(move.played_value)}` : signed(move.value);
    say({}, html("span", { class: kind }, word), `: ${values} for the mover`);
    say({}, hasBetter(move) ? "Better: " : "Expected: ", html("b", {}, move.line[0]), ` ${move.line.slice(1).join(" ")}`);
    const visits = move.visits.map(([text, share]) => `${text}\u00a0(${Math.round(100 * share)}%)`);
    if (visits.length) say({ class: "quiet" }, `Visits: ${visits.join(", ")}`);
  }
  for (const comment of [played === 0 && game.comments[0], game.comments[played + 1]]) {
    if (comment) say({ class: "comment" }, comment);
  }
  return lines;
}

// The value curve: the position before the first move, and then after each

function drawCurve() {
  const toFirstSeat = (move, value) => (move.seat && !game.solo ? -value : value);
  const values = game.moves.map((move) => toFirstSeat(move, move.played_value));
  if (values.length) values.unshift(toFirstSeat(game.moves[0], game.moves[0].value));
  const scale = values.reduce((most, value) => Math.max(most, Math.abs(value)), 1);
  const step = (CURVE.right - CURVE.left) / Math.max(game.moves.length, 1);
  const x = (moves) => CURVE.left + moves * step, y = (value) => CURVE.middle - (CURVE.reach * value) / scale;
  const points = values.map((value, moves) => `${x(moves)},${y(value)}`).join(" ");
  const parts = [];
  for (const value of [scale, 0, -scale]) {
    parts.push(svg("line", { class: "axis", x1: CURVE.left, x2: CURVE.right, y1: y(value), y2: y(value) }));
    const text = (value > 0 ? "+" : "") + Number(value.toPrecision(2));
    parts.push(svg("text", { x: CURVE.left - 6, y: y(value) + 4, "text-anchor": "end" }, text));
  }
  const width = played < game.moves.length ? Math.max(step, 2) : 2;
  parts.push(
    svg("rect", { class: "now", x: x(played), y: y(scale), width, height: 2 * CURVE.reach }),
    svg("polygon", { class: "area", points: `${x(0)},${y(0)} ${points} ${x(game.moves.length)},${y(0)}` }),
    svg("polyline", { class: "value", points }),
    svg("text", { x: CURVE.left, y: 134 }, "move 1"),
    svg("text", { x: CURVE.right, y: 134, "text-anchor": "end" }, game.moves.length));
  for (const [index, move] of game.moves.entries()) {
    if (!move.blunder) continue;
    const place = { cx: x(index + 1), cy: y(values[index + 1]), r: 4.5 };
    const title = svg("title", {}, `Move ${index + 1}, ${move.move}`);
    parts.push(svg("circle", { class: "blunder", "data-move": index, ...place }, title));
  }
  byId("curve").replaceChildren(...parts);
  byId("curve-title").replaceChildren(
    ...(game.solo ? ["Return still to come"] : ["Value for ", name(game.players[0])]), ", with blunders in red");
}

function pointAt(event) {
  if (!event.buttons) return;
  const box = byId("curve").getBoundingClientRect();
  const x = ((event.clientX - box.left) / box.width) * byId("curve").viewBox.baseVal.width;
  const under = Math.floor(((x - CURVE.left) / (CURVE.right - CURVE.left)) * game.moves.length);
  show(game, Number(event.target.dataset.move ?? under));
}

// Moving about

function show(chosen, moves) {
  game = chosen;
  played = Math.max(0, Math.min(moves, game.moves.length));
  const move = game.moves[played], frame = game.frames[played];
  byId("pairing").replaceChildren(name(game.players[0]), " against ", name(game.players[1]));
  byId("about").replaceChildren(name(game.title), game.rules && `: ${game.rules}`, `. ${game.outcome}`);
  byId("board").replaceChildren(drawBoard(frame, move));
  byId("layers").hidden = !("board" in frame);
  byId("verdict").replaceChildren(...describe(move));
  drawCurve();
  byId("first").disabled = byId("back").disabled = played === 0;
  byId("last").disabled = byId("forward").disabled = !move;
  const list = byId("games"), entry = list.children[data.games.indexOf(game)];
  if (!entry.hasAttribute("aria-current")) {
    list.querySelector("[aria-current]")?.removeAttribute("aria-current");
    entry.setAttribute("aria-current", "true");
    list.scrollTop = entry.offsetTop - (list.clientHeight - entry.offsetHeight) / 2;
  }
}

const blunders = data.games.flatMap((each, number) =>
  each.moves.flatMap((move, index) => (move.blunder || move.missed_win ? [[number, index]] : [])));

function nextBlunder() {
  const now = data.games.indexOf(game);
  const next = blunders.find(([number, index]) => number > now || (number === now && index > played)) ?? blunders[0];
  if (next) show(data.games[next[0]], next[1]);
}

function stepGame(by) {
  const next = data.games[data.games.indexOf(game) + by];
  if (next) show(next, 0);
}

const ACTIONS = {
  first: () => show(game, 0),
  back: () => show(game, played - 1),
  forward: () => show(game, played + 1),
  last: () => show(game, Infinity),
  blunder: nextBlunder,
  heat: () => show(game, played),
  line: () => show(game, played),
};
const KEYS = {
  home: ACTIONS.first, arrowleft: ACTIONS.back, arrowright: ACTIONS.forward, end: ACTIONS.last,
  arrowup: () => stepGame(-1), arrowdown: () => stepGame(1),
  b: nextBlunder, h: () => byId("heat").click(), l: () => byId("line").click(),
};

// The lists, which are drawn once

function entry(left, right, chosen, moves) {
  const button = html("button", {}, html("span", {}, ...left), html("span", {}, right));
  button.onclick = () => {
    show(chosen, moves);
    byId("position").scrollIntoView({ block: "nearest" });
  };
  return button;
}

function drawLists() {
  for (const each of data.games) {
    const pairing = [name(each.title), ": ", name(each.players[0]), " – ", name(each.players[1])];
    byId("games").append(entry(pairing, count(each.moves.filter((move) => move.blunder).length, "blunder"), each, 0));
  }
  const row = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
  byId("players").append(row("th", ["Player", "Moves", "Mean loss", "Blunders", "Opening", "Middle", "End", "Wins missed"]));
  for (const player of data.players) {
    byId("players").append(row("td", [
      name(player.name), player.moves, player.mean_loss.toFixed(3), player.blunders,
      player.opening_blunders, player.middle_blunders, player.end_blunders, player.missed_wins]));
    const worst = player.worst.map((move) => entry(
      [name(data.games[move.game].title), `, move ${move.number}: ${move.move} instead of ${move.best}`],
      signed(-move.loss), data.games[move.game], move.number - 1));
    if (!worst.length) continue;
    byId("worst").append(html("div", {},
      html("h2", {}, "Worst moves of ", name(player.name)), html("div", { class: "list" }, ...worst)));
  }
  byId("judge").append("Judged by ", name(data.agent), ".");
  byId("blunder").disabled = !blunders.length;
}

for (const [id, action] of Object.entries(ACTIONS)) byId(id).onclick = action;
byId("curve").onpointerdown = byId("curve").onpointermove = pointAt;
document.onkeydown = (event) => {
  const action = KEYS[event.key.toLowerCase()];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
};
drawLists();
show(game, 0);
