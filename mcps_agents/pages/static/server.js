// Talking to the server, and trying moves with its help.

const GONE = "The server does not answer, so this page can only show what it has.";
const RETRY_MILLISECONDS = 1000;
const listeners = []; // Each hears of new posts before they are taken in.
let noticeTimer;

function notify(text) {
  byId("notice").textContent = text;
  clearTimeout(noticeTimer);
  if (text !== GONE) noticeTimer = setTimeout(() => notify(""), 4000 + 60 * text.length);
}
byId("notice").onclick = () => (byId("notice").textContent = "");

async function request(path, options) {
  const gone = () => Promise.reject(new Error(GONE));
  const response = await fetch(path, options).catch(gone), answer = await response.json().catch(gone);
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

// The answer, or else nothing, once the page has said why.
async function ask(command, fields) {
  if (command !== "look") notify("");
  try {
    return await request("command", { method: "POST", body: JSON.stringify({ command, ...fields }) });
  } catch (error) {
    notify(error.message);
  }
}

async function newsSince(version) {
  for (;;) {
    // A browser opens about six connections to a server, and tabs that wait for news would hold them all.
    if (version && document.hidden) await new Promise((resolve) => (document.onvisibilitychange = resolve));
    const news = await request(`posts/${version}`).catch((error) => notify(error.message));
    if (news && byId("notice").textContent === GONE) notify("");
    if (news) return news;
    await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS));
  }
}

async function watch(onFirst) {
  for (let since = 0; ; ) {
    const news = await newsSince(since);
    const afterwards = since ? listeners.map((listener) => listener(news.posts)) : [];
    Object.assign(posts, news.posts);
    if (!since) await onFirst();
    else if (news.posts.notice) notify(news.posts.notice);
    afterwards.forEach((action) => action?.());
    draw();
    since = news.version;
  }
}

const placeNow = () => ({ game: place.game, played: place.played, line: branch().map((each) => each.action) });

async function stepsFrom(at, moves) {
  const answer = await ask("try", { place: at, moves });
  if (answer?.boards.length > posts.boards.length) posts.boards = answer.boards;
  return answer?.steps ?? [];
}

// Go `depth` moves into a line from here. A move is an action, or its name.
async function tryMoves(moves, depth = moves.length) {
  const from = place, steps = await stepsFrom(placeNow(), moves);
  if (place !== from || !steps.length) return;
  const isGamesOwn = !place.depth && moves.length === 1 && game.steps[place.played]?.action === steps[0].action;
  if (isGamesOwn) go({ played: place.played + 1 });
  else go({ played: place.played, line: [...branch(), ...steps], depth: place.depth + depth });
}

hooks.line = stepsFrom;
hooks.choose = (move) => tryMoves([move]);
