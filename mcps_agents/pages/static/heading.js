// Who has which side, who won, and how the match stands.

const swatch = (side) =>
  side in game.swatches && html("img", { class: "swatch", src: imageOf(game.swatches[side]), alt: "" });
const result = ({ score }) => (score === null ? "" : `${points(score)}–${points(1 - score)}`);

// A player's points in some games, and in how many of those it played to a result.
function scoreOf(player, games) {
  const own = games.filter((each) => each.score !== null && each.players.includes(player));
  return [own.reduce((sum, { players, score }) => sum + (players[0] === player ? score : 1 - score), 0), own.length];
}

function matchScore() {
  const [first, second] = game.players;
  const [score, games] = scoreOf(first, allGames().filter(({ players }) => players.includes(second)));
  if (games < (game.score === null ? 1 : 2)) return [];
  return [html("br", {}), "Match: ", name(first), ` ${points(score)} – ${points(games - score)} `, name(second)];
}

views.push(() => {
  const player = (side) => html("span", {}, swatch(side), name(game.players[side]), " ",
    html("small", {}, game.colours[side] !== game.players[side] && game.colours[side], " ",
      game.score === 1 - side && html("span", { class: "good" }, "won")));
  redraw("pairing", player(0), html("small", {}, result(game) || "against"), player(1));
  redraw("about", name(game.title), game.rules && `: ${game.rules}`, `. ${game.outcome}`, ...matchScore());
});
