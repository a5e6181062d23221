// The search of the position on the board, beside a network's priors.

let seen = null; // what the server said of this position: its legal moves, and the number of its analysis
let wantsHint = false, isLooking = false, hasMovedOn = false;

const depthWanted = () => (byId("analyse").checked || place.depth ? "full" : wantsHint ? "hint" : "none");
const findingsNow = () => (seen && posts.analysis?.look === seen.look ? posts.analysis : null);

// One question is under way at a time, so a held key leaves no queue behind it.
async function look() {
  [seen, hasMovedOn] = [null, true];
  if (isLooking) return;
  for (isLooking = true; hasMovedOn; ) {
    hasMovedOn = false;
    const answer = await ask("look", { place: placeNow(), depth: depthWanted() });
    if (!hasMovedOn) seen = answer;
  }
  isLooking = false;
  draw();
}

function findingsTable({ rows, network, mixes }) {
  const cell = (value, format) => html("td", {}, value === null ? "–" : format(value));
  const line = (moves) => moves.map(([, text], index) => game.secrets
    ? text
    : chip(() => tryMoves(moves.map(([action]) => action), index + 1), false, text));
  return html("table", {},
    html("tr", {}, ...["Line", "Value", mixes ? "Odds" : "Search", network && "Prior"].map((title) => title && html("th", {}, title))),
    ...rows.map((row) => html("tr", {},
      html("td", { class: "chips" }, ...line(row.line)), cell(row.value, signed), cell(row.share, percent), network && cell(row.prior, percent))));
}

function describeFindings() {
  const found = findingsNow();
  if (seen?.outcome && place.depth) return [html("p", {}, seen.outcome)];
  if (depthWanted() === "none" || (seen && !seen.legal.length)) return [];
  if (!found) return [html("p", { class: "quiet" }, posts.analysis ? "Searching…" : "Searching… A game's first search may have to compile.")];
  const error = found.error && html("p", { class: "bad" }, found.error);
  if (!found.rows) return [error];
  const work = found.playouts ? count(found.playouts, found.planner === "tree search" ? "playout" : "step") : found.planner;
  const alone = found.network_value === undefined || found.network_value === null ? "" : ` Alone, the network says ${signed(found.network_value)}.`;
  return [
    html("p", {}, found.value !== null && html("b", {}, signed(found.value), " for "), swatch(seen.mover), `${game.colours[seen.mover]} to move `,
      html("span", { class: "quiet" }, `(${found.proven ? "proven" : work}${found.is_done ? "" : "…"})`)),
    findingsTable(found),
    html("p", { class: "quiet" },
      found.mixes ? "The planner would draw its move with these odds." : "Search is how much of the search went to each move.",
      found.network && ` Prior is the network's own probability.${alone}`),
    error,
  ];
}

hooks.legal = () => seen?.legal ?? NO_MOVES;
hooks.moved = () => {
  wantsHint = false;
  look();
};
hooks.marks = (marks) => {
  const found = findingsNow(), source = byId("heat-of").value;
  if ((source === "review" && verdictNow() && !wantsHint) || depthWanted() === "none") return;
  const isNetwork = source === "network" && found?.network;
  marks.heat = (isNetwork || found?.search) ?? [];
  marks.key = isNetwork ? "The network's priors for the next move" : "What the search favours for the next move";
  marks.rings = { best: found?.rows?.[0], played: marks.rings.played };
};

views.push(() => {
  redraw("findings", ...describeFindings());
  byId("heat-of").options[0].text = game.verdicts.length ? "of the review" : "of the search";
  byId("heat-of").options[1].hidden = !game.verdicts.length;
  reveal("analyse-option", !game.secrets);
});

function startAnalysis() {
  const stored = sessionStorage.getItem(location.pathname);
  byId("analyse").checked = !gameOf(0).secrets && (stored ? stored === "true" : !posts.settings.opponents);
  for (const id of ["analysis", "heat-of", "live-keys"]) reveal(id, true);
}

byId("analyse").onchange = () => {
  sessionStorage.setItem(location.pathname, byId("analyse").checked);
  look();
  draw();
};
byId("heat-of").onchange = () => {
  if (byId("heat-of").value === "review" || byId("analyse").checked) draw();
  else byId("analyse").click();
};
byId("typed").onsubmit = (event) => {
  event.preventDefault();
  if (byId("move").value.trim()) hooks.choose(byId("move").value.trim());
  byId("move").value = "";
};
