"""A scene as plain ASCII, which survives any terminal or log."""

from mcps_envs.render.scene import Cell, Scene

_TERRAIN = {"rock": "#", "cover": '"', "objective": "*"}


def to_text(scene: Scene) -> str:
    """X and O are stones; A5 and D6 are units with hit points. The last move is in parentheses."""
    symbols = {cell: _symbol(scene, cell) for cell in scene.cells()}
    width = max(3 if scene.terrain else 1, *map(len, [*scene.columns, *symbols.values()]))
    margin, slant = max(map(len, scene.rows)), scene.grid == "hexagons"
    header = " " * (margin + 1) + "".join(f" {label:^{width}}" for label in scene.columns)

    lines = [header]
    for row, label in enumerate(scene.rows):
        gaps = [" "] * (len(scene.columns) + 1)
        if scene.last_move and scene.last_move[0] == row:
            gaps[scene.last_move[1] : scene.last_move[1] + 2] = "()"
        cells = [f"{symbols[row, column]:^{width}}" for column in range(len(scene.columns))]
        board = "".join(gap + cell for gap, cell in zip(gaps, [*cells, ""], strict=True))
        lines.append(f"{' ' * (row + 1) * slant}{label:>{margin}} {board} {label}")
    lines.append(" " * (len(scene.rows) + 1) * slant + header)
    if scene.caption:
        lines.append(scene.caption)
    return "\n".join(line.rstrip() for line in lines)


def _symbol(scene: Scene, cell: Cell) -> str:
    piece, ground = scene.pieces.get(cell), _TERRAIN.get(scene.terrain.get(cell, ""), "")
    if piece is None:
        return 3 * ground or "."
    if piece.letter:
        return (piece.letter.lower() if piece.player else piece.letter) + ground
    if piece.hit_points is None:
        return "XO"[piece.player] + ground
    return f"{'AD'[piece.player]}{piece.hit_points}{ground}"
