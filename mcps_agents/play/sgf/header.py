"""What a record says of its game, read as the servers and editors that write it mean it."""

import re
from itertools import takewhile

from sgfmill import sgf_properties

from mcps_agents.play import handicap
from mcps_agents.play.sgf.files import Node, text

GO, HEX = "1", "11"  # SGF's numbers for the games
RULES = {"go": "Chinese", "atari_go": "AtariGo", "nogo": "NoGo"}  # as we write them in RU
SWAP_RULE = "Swap"  # our RU for Hex with the swap, which the moves alone may not show
APPLICATION = "mcps-agents"  # as we write it in AP
CHINESE = ("chinese", "cn")
# Under these rules a handicap's extra stones earn no points, while scoring by area counts them.
BY_TERRITORY = ("japanese", "jp", "korean", "aga")
_GIVE_KOMI = "correct it, or give --komi or komi="


class Header:
    """The properties of the whole game. Some programs put them after the first node."""

    def __init__(self, nodes: list[Node]) -> None:
        self._properties = {name: node[name] for node in reversed(nodes) for name in node}
        self.moves = [(c, text(node, c).lower()) for node in nodes for c in node if c in ("B", "W")]
        self._rules = self["RU"].lower()
        self._writers = b" ".join(self._properties.get("AP", [])).decode().lower()
        self._has_black_setup = any(
            text(node, "AB") for node in takewhile(lambda node: "W" not in node, nodes)
        )
        # Little Golem gives no GM. It names the game in EV, except in a game outside a tournament.
        self._is_little_golem = not self["GM"] and (
            "littlegolem" in self["SO"].lower() or self["EV"].startswith("hex.")
        )

    def __getitem__(self, name: str) -> str:
        return text(self._properties, name)

    def game(self) -> str:
        """Which of our games the record is of."""
        if self["GM"] not in ("", GO, HEX):
            raise ValueError(f"it has GM[{self['GM']}]: we read Go, GM[1], and Hex, GM[11]")
        if (self["GM"] or self._infer_number()) == HEX:
            return "hex"
        return {rules.lower(): game for game, rules in RULES.items()}.get(self._rules, "go")

    def check_game(self, game: str) -> None:
        if self["GM"] not in ("", expected := HEX if game == "hex" else GO):
            raise ValueError(f"it has GM[{self['GM']}], and {game} has GM[{expected}]")

    def colours(self, game: str) -> str:
        """The properties of the first and the second player's moves."""
        # In Little Golem's Hex the first player is PB, but its moves are W.
        begins_as_white = self._is_little_golem and self.moves and self.moves[0][0] == "W"
        return "WB" if game == "hex" and begins_as_white else "BW"

    def allows_swap(self) -> bool:
        has_swap = any(move in ("swap", "swap-pieces") for _, move in self.moves)
        return has_swap or self._is_little_golem or self["RU"] == SWAP_RULE

    def size(self, game: str) -> int:
        size = self["SZ"] or ("11" if game == "hex" else "19")
        if not (square := re.fullmatch(r"(\d{1,4})(:\1)?", size)):
            raise ValueError(f"its size, SZ[{size}], is not that of a square board")
        return int(square[1])

    def komi(self) -> float | None:
        """The komi in points, if the record has one."""
        if not self["KM"]:
            return None
        try:
            komi = sgf_properties.interpret_real(self["KM"].encode())
        except ValueError:
            raise ValueError(f"its komi, KM[{self['KM']}], is no number: {_GIVE_KOMI}") from None
        if APPLICATION in self._writers:
            return komi
        is_fox, is_chinese = "foxwq" in self._writers, self._rules in CHINESE
        if is_fox and not (komi or self._handicap() or self._has_black_setup):
            return 7.5 if is_chinese else 6.5  # Fox leaves out the usual komi of an even game
        in_hundredths = komi % 25 == 0 and (is_fox or komi >= 200)
        komi /= 100 if in_hundredths else 1
        # Chinese records count the komi in stones, each of which is worth two points.
        if abs(komi) <= 4 and (komi % 0.5 == 0.25 or (in_hundredths and is_chinese)):
            komi *= 2
        if abs(komi) > max(self.size("go"), 5) ** 2:
            raise ValueError(f"its komi, KM[{self['KM']}], decides the game: {_GIVE_KOMI}")
        return komi

    def compensation(self) -> int:
        """The points that White must get for a handicap, if the game is to be scored by area."""
        if (stones := self._handicap()) < 2:
            return 0
        return stones if self._rules in CHINESE else (stones - 1) * (self._rules in BY_TERRITORY)

    def handicap_moves(self) -> int:
        """How many of the first moves place the handicap."""
        stones = self._handicap()
        colours = "".join(colour for colour, _ in self.moves[:stones])
        return stones if stones > 1 and colours == "B" * stones else 0

    def implied_stones(self) -> list[int]:
        """The points of a handicap that `HA` announces, but that the record never places."""
        stones, size = self._handicap(), self.size("go")
        if stones < 2 or self._has_black_setup or self.handicap_moves():
            return []
        # Servers disagree about the corner of the third stone.
        is_standard = stones != 3 and stones <= handicap.most_fixed_stones(size)
        if not is_standard or (self.moves and self.moves[0][0] == "B"):
            raise ValueError(f"it has HA[{stones}], but no AB says where the stones are")
        return handicap.fixed_points(size, stones)

    def _handicap(self) -> int:
        if not re.fullmatch(r"\d{0,3}", self["HA"]):
            raise ValueError(f"its handicap, HA[{self['HA']}], is no number of stones")
        return int(self["HA"] or 0)

    def _infer_number(self) -> str:
        """Without `GM` a record is of Go, unless it comes from a site that has many games."""
        event, moves = self["EV"].lower(), [move for _, move in self.moves]
        if not self._is_little_golem:
            is_go, is_hex = not any(re.fullmatch(r"swap.*|[a-z]\d+", move) for move in moves), False
        elif event in ("", "null"):  # of the site's games, only Go has a komi
            has_cells = all(re.fullmatch("[a-z]{2}|swap|resign", move) for move in moves)
            is_go, is_hex = bool(self["KM"]), has_cells and self.colours("hex") == "WB"
        else:
            is_go, is_hex = bool(re.match(r"go(?![a-z])", event)), event.startswith("hex")
        if is_go or is_hex:
            return GO if is_go else HEX
        raise ValueError("it does not say that it is Go or Hex: name its game with --env or game=")
