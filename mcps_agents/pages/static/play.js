// Playing a game: moves that count, undoing, hints, new games and saving.

const isAtEnd = () => place.played === game.steps.length && !place.depth;
const isMyTurn = () => game.turn === "person" && isAtEnd();
let gameBegun = null; // the number of one that was asked for, until the page has gone there
let movedIn = null; // the game as it stood at the last move, so that a double click sends one

function statusNow() {
  if (game.fault) return html("span", { class: "bad" }, game.fault);
  if (game.is_being_judged) return `Reviewing: ${game.verdicts.length} of ${count(game.steps.length, "move")}…`;
  if (!game.turn) return game.outcome || "This game was left unfinished.";
  if (game.turn === "opponent") return "Your opponent is thinking…";
  if (!isAtEnd()) return game.secrets ? "This is an earlier position." : "Moves here are only tried. The game goes on at its end.";
  return byId("analyse").checked ? "While Analyse is on, your moves are only tried." : "Your move.";
}

function goToGameBegun() {
  if (gameBegun === null || !gameOf(gameBegun)) return;
  go({ game: gameBegun, played: Infinity });
  gameBegun = null;
}

async function begin(start) {
  const answer = await ask("new", { side: byId("seat").selectedIndex, opponent: byId("opponent").selectedIndex, start });
  if (!answer) return;
  if (byId("analyse").checked) byId("analyse").click();
  gameBegun = answer.game;
  goToGameBegun();
}

async function play(move) {
  if (!isMyTurn() || movedIn === game) return;
  movedIn = game;
  if (!(await ask("play", { game: place.game, played: place.played, move }))) movedIn = null;
}

async function save(format) {
  const file = await ask("save", { game: place.game, format });
  if (!file) return;
  const link = html("a", { href: URL.createObjectURL(new Blob([file.text])), download: file.name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

const TABLE_ACTIONS = {
  undo: () => ask("undo", { game: place.game }),
  retry: () => ask("retry", { game: place.game }),
  judge: () => ask("judge", { game: place.game }),
  resume: () => begin(placeNow()),
  hint() {
    wantsHint = true;
    look();
    draw();
  },
};

const progress = ({ steps, turn }) => JSON.stringify([steps, turn]);

// A page that shows the end of a game follows it, and any page leaves moves that were undone.
function follow(news) {
  const changed = news[`game ${place.game}`], wasAtEnd = isAtEnd();
  return () => {
    if (changed && progress(changed) === progress(game)) game = changed; // so a search goes on
    else if (changed) {
      const isUndone = !startsWith(changed.steps, game.steps.slice(0, place.played).map((each) => each.action));
      goAlong(wasAtEnd || isUndone ? { played: Infinity } : place);
    }
    goToGameBegun();
  };
}

function drawTable() {
  redraw("status", html("b", {}, statusNow()));
  enable("undo", game.can_undo);
  enable("hint", game.secrets ? isMyTurn() : !(isAtEnd() && game.outcome));
  enable("judge", game.verdicts.length < game.steps.length && !game.is_being_judged);
  reveal("judge", game.can_judge);
  reveal("resume", !game.secrets && !(isAtEnd() && (game.turn || game.outcome)));
  reveal("retry", game.fault);
}

function startPlay() {
  const { opponents, formats, game: title } = posts.settings, latest = allGames().at(-1);
  document.title = short(title);
  redraw("seat", ...latest.colours.map((colour) => html("option", {}, `As ${colour}`)));
  redraw("opponent", ...opponents.map((each) => html("option", {}, `Against ${short(each)}`)));
  byId("seat").selectedIndex = latest.person;
  byId("opponent").selectedIndex = opponents.indexOf(latest.players[1 - latest.person]);
  redraw("save", ...formats.map((format) => html("button", { onclick: () => save(format) }, `Save ${format}`)));
  byId("new").onsubmit = (event) => {
    event.preventDefault();
    begin(null);
  };
  bind(TABLE_ACTIONS);
  Object.assign(KEYS, { u: "undo", t: "hint" });
  byId("live-keys").prepend("U undo, T hint. ");
  reveal("table", true);
  hooks.start = () => ({ game: allGames().length - 1, played: Infinity });
  hooks.choose = (move) => {
    if (byId("analyse").checked || !isAtEnd() || !game.turn) tryMoves([move]);
    else play(move);
  };
  listeners.push(follow);
  views.push(drawTable);
}
