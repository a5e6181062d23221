// The card on the move that was just played, and its marks on the board.

const LISTED = 5; // moves that the review favours

const isLost = (verdict) => !game.solo && verdict.value <= -posts.summary.decided * game.stake;
const isWon = (verdict) => !game.solo && verdict.played_value >= posts.summary.decided * game.stake;
const isMistake = (verdict) => verdict.blunder || verdict.missed_win;

function judgement(verdict, move) {
  const best = verdict.expected[0];
  if (!verdict.chosen) return ["From the opening"];
  if (verdict.missed_win) return ["Misses a win in one", "bad"];
  if (verdict.blunder) return ["Blunder", "bad"];
  if (isLost(verdict)) return ["Already lost"];
  if (verdict.better.length) return [`Loses ${verdict.loss.toPrecision(2)}`];
  if (best === move.text) return [isWon(verdict) ? "Keeps the win" : "The best move found", "good"];
  return [isWon(verdict) ? "Keeps the win" : `About as good as ${best}`, "good"];
}

function lineChips(line) {
  const { played } = place, from = place.depth ? played : played - 1;
  return line.map((each, index) =>
    chip(() => go({ played: from, line, depth: index + 1 }), index + 1 === place.depth, html("small", {}, index + 1), each.text));
}

function aboutVerdict(verdict, move) {
  const [words, kind = ""] = judgement(verdict, move), hasBetter = verdict.better.length > 0;
  const value = (hasBetter ? `${signed(verdict.value)} → ` : "") + signed(verdict.played_value);
  const favoured = verdict.heat.slice(0, LISTED).map(({ text, share }) => `${text}\u00a0${percent(share)}`);
  const parts = [html("p", {}, html("span", { class: kind }, words), `: ${value} for ${game.colours[move.side]}`)];
  if (isLost(verdict) && !isMistake(verdict)) return [...parts, html("p", { class: "quiet" }, "The search finds no move that would have saved the game.")];
  return [
    ...parts,
    hasBetter && html("p", { class: "chips" }, "Better: ", ...lineChips(verdict.better)),
    !hasBetter && verdict.expected[0] === move.text && verdict.expected.length > 1 &&
      html("p", {}, `Expected next: ${verdict.expected.slice(1).join(" ")}`),
    html("p", { class: "quiet" }, `The review favours ${favoured.join(", ")}`),
  ];
}

function aboutLine() {
  const instead = game.steps[place.played];
  const title = `${isBetterLine() ? "The better line" : "Another line"}, ` +
    (instead ? `instead of move ${place.played + 1}, ${instead.text}` : "from the end of the game");
  return [
    html("p", {}, html("b", {}, title)),
    html("p", { class: "chips" }, ...lineChips(place.line)),
    html("div", { class: "buttons" }, html("button", { onclick: leaveLine }, "Back to the game")),
  ];
}

function aboutMove() {
  const move = lastStep(), verdict = verdictNow(), comment = game.comments[place.played];
  const player = move && game.players[verdict?.player ?? move.side];
  return [
    html("p", {}, move
      ? html("b", {}, `Move ${place.played}: `, swatch(move.side), name(player), ` played ${move.text}`)
      : html("b", {}, "Before the first move")),
    ...(verdict ? aboutVerdict(verdict, move) : []),
    place.played === game.steps.length && game.outcome && html("p", {}, game.outcome),
    comment && html("p", { class: "comment" }, comment),
  ];
}

// The marks that board.js takes, with words for the heat map's key.
function marksNow() {
  const verdict = verdictNow(), isOpen = verdict && (isMistake(verdict) || !isLost(verdict));
  const better = isOpen && byId("line").checked && verdict.better[0];
  const marks = { rings: { better, played: lastStep() }, numbered: branch(), heat: isOpen ? verdict.heat : [] };
  marks.key = `What the review favours for move ${place.played}`;
  hooks.marks(marks);
  return byId("heat").checked ? marks : { ...marks, heat: [] };
}

views.push(() => {
  redraw("verdict", ...(place.depth ? aboutLine() : aboutMove()));
  byId("verdict").classList.toggle("judged", game.verdicts.length > 0);
});
