// The lists of moves and games, and the table of players.

function entry(left, right, to, isCurrent = false) {
  const onclick = () => {
    go(to);
    byId("board").scrollIntoView({ block: "nearest" });
  };
  return html("button", { onclick, "aria-current": isCurrent }, html("span", {}, ...left), html("span", {}, right));
}

function drawMoves() {
  redraw("moves", ...game.steps.map((move, index) => {
    const isBad = game.verdicts[index] && isMistake(game.verdicts[index]), isCurrent = index + 1 === place.played && !place.depth;
    return chip(() => go({ played: index + 1 }), isCurrent, html("small", {}, index + 1), move.text,
      isBad && html("span", { class: isCurrent ? "" : "bad" }, " ??"));
  }));
  // Tab stops once in a long list, and the arrows go on from there.
  byId("moves").childNodes.forEach((node, index) => (node.tabIndex = index + 1 === (place.played || 1) ? 0 : -1));
}

function drawGames() {
  redraw("games", ...allGames().map((each, number) => {
    const [first, second] = each.players, blunders = each.verdicts.filter((verdict) => verdict.blunder).length;
    const pairing = [name(each.title), ": ", name(first), html("b", {}, ` ${result(each) || "–"} `), name(second)];
    const size = each.verdicts.length ? count(blunders, "blunder") : count(each.steps.length, "move");
    return entry(pairing, size, { game: number, played: each.turn ? Infinity : 0 }, number === place.game);
  }));
}

function drawPlayers() {
  const { agent, blunder } = posts.summary, games = allGames();
  const players = games.some((each) => each.verdicts.length) ? posts.summary.players : [];
  const row = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
  reveal("summary", players.length);
  redraw("players",
    row("th", ["Player", "Score", "Moves", "Mean loss", "Blunders", "Opening", "Middle", "End", "Wins missed"]),
    ...players.map((player) => {
      const [score, played] = scoreOf(player.name, games);
      return row("td", [
        name(player.name), played ? `${points(score)}\u00a0of\u00a0${played}` : "–", player.moves, player.mean_loss.toFixed(3),
        player.blunders, player.opening_blunders, player.middle_blunders, player.end_blunders, player.missed_wins]);
    }));
  redraw("columns", `A move's loss is how much less it is worth than the best move found, and a blunder loses ${blunder} or more. `,
    "Opening, Middle and End count the blunders in each third of a game. Wins missed counts the moves made when another ",
    "would have won at once. Moves that a player did not choose are left out. Judged by ", name(agent), ".");
  redraw("worst", ...players.map((player) => {
    const worst = player.worst.filter((move) => move.loss >= posts.summary.slight).map((move) => entry(
      [name(gameOf(move.game).title), `, move ${move.number}: ${move.move} instead of ${move.best}`],
      signed(-move.loss), { game: move.game, played: move.number }));
    return worst.length > 0 &&
      html("div", {}, html("h2", {}, "Worst moves of ", name(player.name)), html("div", { class: "list" }, ...worst));
  }));
}

let summaryDrawn;

views.push(drawMoves, drawGames, () => {
  if (summaryDrawn !== posts.summary) drawPlayers();
  summaryDrawn = posts.summary;
});
