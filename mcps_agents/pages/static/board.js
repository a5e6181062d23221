// The board. It draws a position with marks on it, and turns clicks, drags and keys into moves.
//
// A position is {board, pieces, caption}, {image} or {text}. A move has its `action` and `text`, and
// on a board the numbers of the cells that it goes `to` and `from`.

const MOST_BUTTONS = 300; // for legal moves. Any other can be typed.
const heatStrength = (share) => 0.8 * Math.sqrt(share); // the root keeps the runners-up visible

class Board {
  constructor(choose) {
    this.choose = choose;
    this.picked = null; // the cell of the piece that is about to move
    this.rivals = []; // moves that the cells clicked do not tell apart, such as promotions
    this.cursor = 0;
    const root = byId("board");
    root.onpointerdown = (event) => this.press(event);
    root.onpointerup = (event) => this.release(event);
    root.onmousedown = (event) => this.geometry && event.preventDefault(); // the arrows stay the game's
    root.onkeydown = (event) => this.key(event);
  }

  // `marks` has `heat` (moves with a share), `rings` (moves by their kind) and `numbered` moves.
  show(position, marks, legal, isPlayable) {
    if (legal !== this.legal) [this.picked, this.rivals] = [null, []];
    Object.assign(this, { position, marks, legal, isPlayable, geometry: posts.boards[position.board] });
    this.draw();
  }

  draw() {
    const { position, geometry } = this;
    if (geometry) redraw("board", this.scene(), position.caption && html("p", {}, position.caption));
    else if ("image" in position) redraw("board", html("img", { src: imageOf(position.image), alt: "The position" }));
    else redraw("board", html("pre", { class: "card" }, position.text || "This game draws no picture."));
    byId("board").dataset.legal = this.legal.length;
    const listed = this.rivals.length ? this.rivals : this.legal.filter((move) => !("to" in move));
    redraw("choices", ...listed.slice(0, MOST_BUTTONS).map((move) => chip(() => this.choose(move), false, move.text)));
    // Once there have been buttons, their row stays, or the page would jump at each move.
    if (listed.length) reveal("choices", true);
  }

  // Drawing, in units of one cell

  centre(cell) {
    const { first, down, columns } = this.geometry, row = Math.floor(cell / columns.length);
    return [first[0] + (cell % columns.length) + row * down[0], first[1] + row * down[1]];
  }

  scene() {
    const { image, grid, size: [width, height] } = this.geometry, { pieces } = this.position;
    const [left, cut] = grid === "hexagons" ? [0, 0] : [0.3, 0.9]; // the margins that have no labels
    const [shownWidth, shownHeight] = [width - cut, height - cut];
    const heat = new Map(this.marks.heat.filter((move) => "to" in move).map((move) => [move.to, move.share]).reverse());
    const numbers = new Map(this.marks.numbered.map((move, index) => [move.from === undefined ? move.to : null, [index + 1, move.side]]));
    const targets = this.legal.filter((move) => move.from === this.picked);
    const about = this.isPlayable ? { tabindex: 0, role: "application" } : { role: "img" };
    const style = `max-width: ${(72 * shownWidth) / shownHeight}vh`;
    return svg("svg", { viewBox: `${left} ${left} ${shownWidth} ${shownHeight}`, "aria-label": "The board", style, ...about },
      svg("image", { href: imageOf(image), width, height }),
      svg("g", {}, ...[...heat].map(([cell, share]) => this.outline(cell, { class: "heat", opacity: heatStrength(share) }))),
      svg("g", {}, ...[...pieces].map(([cell, sprite]) => {
        const [x, y] = this.centre(cell);
        return svg("image", { class: "piece", "data-cell": cell, href: imageOf(sprite), x: x - 0.5, y: y - 0.5, width: 1, height: 1 });
      })),
      ...Object.entries(this.marks.rings).filter(([, move]) => move && "to" in move).map(([kind, move]) => this.ring(move, kind)),
      ...[...heat].filter(([cell, share]) => share >= 0.05 && !pieces.has(cell)).map(([cell, share]) => this.label(cell, "share", percent(share), 0.26)),
      ...[...numbers].filter(([cell]) => pieces.has(cell)).map(([cell, [number, side]]) => this.label(cell, `number${side}`, number, 0.4)),
      this.picked !== null && this.outline(this.picked, { class: "picked" }),
      ...targets.map(({ to }) => svg("circle", { class: "target", cx: this.centre(to)[0], cy: this.centre(to)[1], r: 0.14 })),
      this.isPlayable && this.outline(this.cursor, { class: "cursor" }));
  }

  outline(cell, attributes) {
    const [x, y] = this.centre(cell);
    const corners = this.geometry.corners.map(([right, down]) => `${x + right},${y + down}`);
    return svg("polygon", { points: corners.join(" "), "data-cell": cell, ...attributes });
  }

  label(cell, kind, text, height) {
    return svg("text", { class: kind, dy: "0.35em", transform: `translate(${this.centre(cell)}) scale(${height / 16})` }, text);
  }

  // A ring around the cell that a move goes to, and an arrow from any that it leaves.
  ring({ from, to }, kind) {
    const [x, y] = this.centre(to), mark = svg("g", { class: `mark ${kind}`, "data-cell": to }, svg("circle", { cx: x, cy: y, r: 0.44 }));
    if (from === undefined || from === to) return mark;
    const [x0, y0] = this.centre(from), tip = Math.hypot(x - x0, y - y0) - 0.42;
    const turn = `translate(${x0},${y0}) rotate(${(Math.atan2(y - y0, x - x0) * 180) / Math.PI})`;
    mark.append(svg("g", { class: "arrow", transform: turn },
      svg("line", { x2: tip - 0.2 }), svg("polygon", { points: `${tip},0 ${tip - 0.3},0.18 ${tip - 0.3},-0.18` })));
    return mark;
  }

  // Taking moves

  cellAt(event) {
    if (!this.geometry || event.button) return null;
    const toCells = byId("board").firstChild.getScreenCTM().inverse();
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(toCells);
    const { rows, columns } = this.geometry;
    const distances = Array.from({ length: rows.length * columns.length }, (_, cell) =>
      Math.hypot(this.centre(cell)[0] - x, this.centre(cell)[1] - y));
    const least = Math.min(...distances);
    return least < 0.71 ? distances.indexOf(least) : null;
  }

  // A mouse picks a piece up as it presses, so that it can drag. A finger may be about to scroll.
  press(event) {
    this.pressed = this.cellAt(event);
    const isPiece = this.legal.some((move) => move.from === this.pressed);
    this.isDragging = event.pointerType === "mouse" && isPiece && this.pressed !== this.picked;
    if (this.isDragging) this.touch(this.pressed);
  }

  release(event) {
    const cell = this.cellAt(event);
    if (cell !== null && (cell === this.pressed) !== this.isDragging) this.touch(cell);
  }

  key(event) {
    if (!this.geometry || !this.isPlayable || event.ctrlKey || event.metaKey || event.altKey) return;
    const width = this.geometry.columns.length, height = this.geometry.rows.length;
    const by = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
    if (by) {
      const within = (value, size) => Math.max(0, Math.min(value, size - 1));
      this.cursor = within(Math.floor(this.cursor / width) + by[0], height) * width + within((this.cursor % width) + by[1], width);
      this.draw();
    } else if (event.key === "Enter" || event.key === " ") {
      if (!event.repeat) this.touch(this.cursor);
    } else return;
    event.preventDefault();
    event.stopPropagation();
  }

  touch(cell) {
    const width = this.geometry.columns.length;
    const isThere = ({ to }) => (this.geometry.grid === "slots" ? to % width === cell % width : to === cell);
    const moves = this.legal.filter((move) => (move.from ?? null) === this.picked && isThere(move));
    const isPiece = cell !== this.picked && this.legal.some((move) => move.from === cell);
    this.picked = !moves.length && isPiece ? cell : null;
    this.rivals = moves.length > 1 ? moves : [];
    this.cursor = cell;
    this.draw();
    if (moves.length === 1) this.choose(moves[0]);
  }
}
