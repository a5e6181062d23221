"""Following the main line of a record on a board."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from sgfmill import sgf_properties

from mcps_agents.play.entrants import freeze
from mcps_agents.play.games import full_name
from mcps_agents.play.sgf.files import Node, main_line, split_games, text
from mcps_agents.play.sgf.header import Header
from mcps_agents.play.stones import BLACK, GAMES, WHITE, StoneSession, from_vertex
from mcps_agents.play.transcript import Transcript
from mcps_agents.report.display import one_line
from mcps_agents.specs import parse_spec
from mcps_envs import GameState, checks

SETUP = {"AB": BLACK, "AW": WHITE, "AE": None}  # whose stone each property puts on its points


def read_sgf(
    path: Path, wanted: slice, game: str | None, komi: float | None, encoding: str | None
) -> list[Transcript]:
    """Some of a file's games. `game`, `komi` and `encoding` replace what the file says."""
    name, options = (None, {}) if game is None else parse_spec(game)
    name = name and checks.one_of("SGF game", name.lower(), GAMES)
    komi = options.pop("komi", None) if komi is None else komi
    place, transcripts = str(path), []
    try:
        games = split_games(path, encoding)
        for index in range(len(games))[wanted]:
            suffix = f", game {index}" if len(games) > 1 else ""
            place = f"{path}{suffix}"
            record = _follow(main_line(games[index]), name, options, komi)
            transcripts.append(record.transcript(f"{path.name}{suffix}", index))
    except ValueError as error:
        raise ValueError(f"{place}: {one_line(error).rstrip('.')}.") from None
    return transcripts


def load(like: StoneSession, path: Path, before_move: int | None) -> StoneSession:
    """A new board with the rules of `like`, on which the file's first game has been played."""
    nodes = main_line(split_games(path)[0])
    header = Header(nodes)
    board = like.cleared(header.size(like.game))
    if like.game == "go":
        board.set_komi(like.komi if (komi := header.komi()) is None else komi, 0)
    return _Record(nodes, header, board, before_move).board


def _follow(
    nodes: list[Node], game: str | None, options: Mapping[str, object], komi: float | None
) -> "_Record":
    header = Header(nodes)
    game = game or header.game()
    options = {**options, "board_size": header.size(game)}
    if game == "hex":
        options = {"swap": header.allows_swap()} | options
    if game != "go":
        return _Record(nodes, header, StoneSession(game, options))
    options["komi"] = (header.komi() or 0) if komi is None else komi
    try:
        record = _Record(nodes, header, StoneSession(game, options))
    except ValueError:  # Japanese and Korean rules let a position repeat
        options = {"ko": "simple"} | options
        record = _Record(nodes, header, StoneSession(game, options))
    # Players pass with dead stones on the board, but we count every stone as alive. Where that
    # changes the winner, their passes would look like blunders.
    counted = re.match(r"([BW])(\+?$|\+\d)", header["RE"].upper())
    if counted and (record.board.env.score() > 0) != (counted[1] == "B"):
        return _Record(nodes, header, StoneSession(game, options), skips_passes=True)
    return record


class _Record:
    """One game of a file, played on an empty board as far as the move `stop`, or to its end."""

    def __init__(
        self,
        nodes: list[Node],
        header: Header,
        board: StoneSession,
        stop: int | None = None,
        skips_passes: bool = False,
    ) -> None:
        header.check_game(board.game)
        self.board, self._header, self._colours = board, header, header.colours(board.game)
        self._comments = defaultdict[int, list[str]](list)
        self._skips_passes = skips_passes or board.game == "hex"
        self._jumps: dict[int, GameState] = {}
        self._to_move, self._sides_swapped_at = BLACK, 0
        if board.game == "go":
            board.set_komi(board.komi, header.compensation())
            if points := header.implied_stones():
                self._place(dict.fromkeys(points, BLACK))
        number = 1
        for node in nodes:
            try:
                self._set_up(node)
            except ValueError as error:
                raise ValueError(f"the setup before move {number}: {_cause(error)}") from None
            for colour in (name for name in node if name in ("B", "W")):
                if number == stop:
                    return
                try:
                    self._play(self._colours.index(colour), number)
                except ValueError as error:
                    move = f"{colour}[{text(node, colour)[:40]}]"
                    raise ValueError(f"move {number}, {move}: {_cause(error)}") from None
                number += 1
            self._to_move = {"B": BLACK, "W": WHITE}.get(text(node, "PL").upper(), self._to_move)
            if comment := text(node, "C"):
                self._comments[len(board.actions)].append(comment)

    def transcript(self, title: str, index: int) -> Transcript:
        board, header = self.board, self._header
        self._note_position(None if board.over else self._to_move)
        black, white = (name if name.strip("?") else "" for name in (header["PB"], header["PW"]))
        names = [black or "Black", white or "White"]
        if self._sides_swapped_at:
            names = [white or "Second", black or "First"]
        return Transcript(
            game=freeze(full_name(board.env)),
            title=title,
            names=names,
            actions=board.actions,
            outcome=_outcome(header["RE"], names),
            score=_score(header["RE"]),
            index=index,
            # A search that cannot swap sides would call a modest first move a blunder.
            opening=self._sides_swapped_at or (board.game == "go") * header.handicap_moves(),
            sides_swapped_at=self._sides_swapped_at,
            rules=_rules(board),
            komi=board.komi if board.game == "go" else None,
            jumps=self._jumps,
            comments={at: "\n\n".join(parts) for at, parts in self._comments.items()},
        )

    def _set_up(self, node: Node) -> None:
        if not node.keys() & SETUP.keys():
            return
        stones: dict[int, int | None] = {**self.board.stones()}
        for name, player in SETUP.items():
            for value in filter(None, (raw.decode().strip().lower() for raw in node.get(name, ()))):
                stones |= dict.fromkeys(self._rectangle(value), player)
        self._place({point: player for point, player in stones.items() if player is not None})

    def _place(self, stones: dict[int, int]) -> None:
        self.board.set_up(stones)
        if self.board.game == "go" and set(stones.values()) == {BLACK}:  # a handicap
            self._to_move = WHITE

    def _rectangle(self, value: str) -> list[int]:
        """The points of `aa`, or of all that lie between the corners `aa:cc`."""
        size, corners = self.board.size, [self._action(corner) for corner in value.split(":", 1)]
        if self.board.extra_move in corners:
            raise ValueError("no such point")
        rows, columns = sorted(at // size for at in corners), sorted(at % size for at in corners)
        across = range(columns[0], columns[-1] + 1)
        return [row * size + column for row in range(rows[0], rows[-1] + 1) for column in across]

    def _play(self, player: int, number: int) -> None:
        board, (colour, move) = self.board, self._header.moves[number - 1]
        if move in ("resign", "forfeit"):
            return
        # HexGui 0.9 wrote swap-pieces for an exchange of sides. The same colour then moves again.
        moves_again = any(other == colour for other, _ in self._header.moves[number : number + 1])
        if board.game == "hex" and move.startswith("swap") and (moves_again or "sides" in move):
            self._sides_swapped_at = len(board.actions)
            return
        self._to_move = 1 - player
        if self._skips_passes and move in ("", "tt", "pass"):
            return
        action = self._action(move)
        self._note_position(player)
        try:
            board.play_as(player, action)
        except ValueError as error:
            raise ValueError(f"{error}, as {_why_illegal(board, action)}") from None

    def _note_position(self, player: int | None) -> None:
        """Keep the position as `player` meets it, unless it simply follows from the last move."""
        board, played = self.board, len(self.board.actions)
        env = (player is not None and board.position_for(player)) or board.env
        if played in board.jumps or env is not board.env:
            self._jumps[played] = env.clone_state()

    def _action(self, move: str) -> int:
        board = self.board
        if board.game == "hex":
            if re.fullmatch("[a-z]{2}", move):  # Little Golem writes the row as a letter too
                move = f"{move[0]}{ord(move[1]) - ord('a') + 1}"
            return from_vertex(board.env, move)
        point = move != "pass" and sgf_properties.interpret_go_point(move.encode(), board.size)
        # sgfmill counts rows from the bottom, and gives None for a pass.
        return (board.size - 1 - point[0]) * board.size + point[1] if point else board.extra_move


def _rules(board: StoneSession) -> str:
    rules = f"{board.game} {board.size}x{board.size}"
    if board.game != "go":
        return rules + " with the swap" * board.env.settings.get("swap", False)
    extra = f", and {board.compensation} more for the handicap" * bool(board.compensation)
    return f"{rules}, komi {board.komi:g}{extra}"


def _why_illegal(board: StoneSession, action: int) -> str:
    if board.over:
        return "the game is over"
    if action in board.stones():
        return "the point is taken"
    if action == board.extra_move:
        return "only the second move can swap" if board.game == "hex" else "the game has no pass"
    reasons = {"go": "it is suicide, or retakes a ko", "nogo": "it is suicide, or captures"}
    return reasons.get(board.game, "it is suicide")


def _score(result: str) -> float | None:
    if re.match(r"[BW](\+|$)", result.upper()):
        return float(result[0] in "Bb")
    return 0.5 if result.lower() in ("0", "draw", "jigo") else None


def _outcome(result: str, names: list[str]) -> str:
    if (score := _score(result)) is None:
        return f"Result: {result}." if result else ""
    return "A draw." if score == 0.5 else f"{names[score == 0]} won ({result})."


def _cause(error: ValueError) -> str:
    return str(error) or "no such point"  # sgfmill gives no message for that
