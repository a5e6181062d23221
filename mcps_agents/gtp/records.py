"""Setting a board up from an SGF record."""

from itertools import pairwise
from pathlib import Path

from sgfmill import sgf, sgf_properties

from mcps_agents.gtp.board import Board
from mcps_agents.gtp.notation import from_vertex

GO, HEX = 1, 11  # SGF's numbers for the games
SETUP = {"AB": 0, "AW": 1, "AE": None}  # whose stone each property puts on its points
NO_STONE = ("resign", "forfeit", "swap-sides")  # Hex moves that leave the board as it is


def load(like: Board, path: Path, before_move: int | None) -> Board:
    """A new board for the game of `like`, with the main line of the record played on it."""
    if not path.is_file():
        raise ValueError(f"{path} is no file")
    # Only ASCII properties are read, so an encoding that Python lacks need not stop us.
    record = sgf.Sgf_game.from_bytes(path.read_bytes(), override_encoding="ISO-8859-1")
    root, expected = record.get_root(), HEX if like.game == "hex" else GO
    if _text(root, "GM") not in ("", str(expected)):
        raise ValueError(f"it has GM[{_text(root, 'GM')}], and {like.game} has GM[{expected}]")
    board = like.cleared(record.get_size())
    if _text(root, "KM"):
        try:
            board.set_komi(record.get_komi())
        except ValueError:
            raise ValueError(f"its komi, KM[{_text(root, 'KM')}], is no number") from None

    nodes, number = record.get_main_sequence(), 1
    if like.game == "hex":
        _mend_old_swap(nodes)
    for node in nodes:
        try:
            board = _set_up(board, node)
        except ValueError as error:
            raise ValueError(f"the setup before move {number}: {_cause(error)}") from None
        for player, name in enumerate("BW"):
            if not node.has_property(name):
                continue
            if number == before_move:
                return board
            try:
                _play(board, player, _text(node, name))
            except ValueError as error:
                move = f"{name}[{_text(node, name)}]"
                raise ValueError(f"move {number}, {move}: {_cause(error)}") from None
            number += 1
    return board


def _mend_old_swap(nodes: list[sgf.Node]) -> None:
    """HexGui 0.9 wrote `swap-pieces` for an exchange of sides. White then has the next move too."""
    moves = [node for node in nodes if node.has_property("B") or node.has_property("W")]
    for move, following in pairwise(moves):
        if _text(move, "W").lower().startswith("swap") and following.has_property("W"):
            move.set_raw("W", b"swap-sides")


def _set_up(board: Board, node: sgf.Node) -> Board:
    if not node.has_setup_stones():
        return board
    stones: dict[int, int | None] = {**board.stones()}
    for name, player in SETUP.items():
        if not node.has_property(name):
            continue
        if board.game == "hex":
            points = [from_vertex(board.env, raw.decode()) for raw in node.get_raw_list(name)]
        else:
            points = sorted(_action(board, point) for point in node.get(name))
        stones |= dict.fromkeys(points, player)
    return board.with_stones({point: who for point, who in stones.items() if who is not None})


def _play(board: Board, player: int, text: str) -> None:
    if board.game != "hex":
        point = sgf_properties.interpret_go_point(text.encode(), board.size)
        board.play(player, _action(board, point))
    elif text.lower() not in NO_STONE:
        board.play(player, from_vertex(board.env, text))


def _action(board: Board, point: tuple[int, int] | None) -> int:
    """sgfmill counts rows from the bottom, and gives None for a pass."""
    return board.size**2 if point is None else (board.size - 1 - point[0]) * board.size + point[1]


def _text(node: sgf.Node, name: str) -> str:
    return node.get_raw(name).decode("latin-1").strip() if node.has_property(name) else ""


def _cause(error: ValueError) -> str:
    return str(error) or "no such point"  # sgfmill gives no message for that
