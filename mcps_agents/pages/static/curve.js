// The value for the first side: before the first move, and then after each.

const CURVE = { left: 34, right: 412, middle: 62, reach: 54 };
const curveStep = () => (CURVE.right - CURVE.left) / game.steps.length;

function scaleInWords() {
  if (game.solo) return "A value is the return that the player can still expect.";
  const odds = game.stake === 1 ? " If a win pays 1, then +0.5 means three wins in four." : "";
  return `A value is the return that a side can expect with best play, and 0 is even.${odds}`;
}

views.push(() => {
  const { verdicts, steps, stake } = game;
  reveal("values", verdicts.length);
  if (!verdicts.length) return;
  const forFirst = (index, value) => (steps[index].side && !game.solo ? -value : value);
  const values = [forFirst(0, verdicts[0].value), ...verdicts.map((verdict, index) => forFirst(index, verdict.played_value))];
  const x = (played) => CURVE.left + played * curveStep(), y = (value) => CURVE.middle - (CURVE.reach * value) / stake;
  const path = values.map((value, played) => `${x(played)},${y(value)}`).join(" ");
  redraw("curve",
    ...[stake, 0, -stake].flatMap((value) => [
      svg("line", { class: "axis", x1: CURVE.left, x2: CURVE.right, y1: y(value), y2: y(value) }),
      svg("text", { x: CURVE.left - 6, y: y(value) + 4, "text-anchor": "end" }, (value > 0 ? "+" : "") + Number(value.toPrecision(2))),
    ]),
    svg("line", { class: "now", x1: x(place.played), x2: x(place.played), y1: y(stake), y2: y(-stake) }),
    svg("polygon", { class: "area", points: `${x(0)},${y(0)} ${path} ${x(verdicts.length)},${y(0)}` }),
    svg("polyline", { class: "value", points: path }),
    svg("text", { x: CURVE.left, y: 134 }, "start"),
    svg("text", { x: CURVE.right, y: 134, "text-anchor": "end" }, `move ${steps.length}`),
    ...verdicts.map((verdict, index) => isMistake(verdict) &&
      svg("circle", { class: "blunder", "data-move": index + 1, cx: x(index + 1), cy: y(values[index + 1]), r: 4.5 },
        svg("title", {}, `Move ${index + 1}, ${steps[index].text}`))));
  redraw("curve-title", game.solo ? "Return still to come" : `Value for ${game.colours[0]}`, ", with blunders in red");
  redraw("scale", scaleInWords());
});

function pointAt(event, passing) {
  const { x } = new DOMPoint(event.clientX, event.clientY).matrixTransform(byId("curve").getScreenCTM().inverse());
  const played = Number(event.target.dataset.move ?? Math.round((x - CURVE.left) / curveStep()));
  if (played !== place.played || place.depth) go({ played }, passing);
}

// A finger that is on its way to scroll makes no click.
byId("curve").onclick = (event) => pointAt(event, false);
byId("curve").onpointermove = (event) => event.pointerType === "mouse" && event.buttons === 1 && pointAt(event, true);
