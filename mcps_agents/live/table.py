"""The room of `mcps play --web`, in which a person plays one game after another."""

import secrets
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from mcps_agents.agents.levels import LEVELS
from mcps_agents.arena.review import page
from mcps_agents.arena.review.analyst import default_playouts, make_judge
from mcps_agents.arena.review.judge import BLUNDER, judge
from mcps_agents.arena.review.result import Review
from mcps_agents.live import saving
from mcps_agents.live.commands import Judge, New, Place, Play, Save, TableCommand, Undo
from mcps_agents.live.duel import PERSON, Duel
from mcps_agents.live.games import numbered
from mcps_agents.live.networks import Network, network_of
from mcps_agents.live.room import Abandoned, Chore, Room
from mcps_agents.pages.pictures import Data
from mcps_agents.play.entrants import freeze
from mcps_agents.play.games import is_chess
from mcps_agents.play.session import Session
from mcps_agents.play.transcript import Transcript
from mcps_agents.players.named import default_name
from mcps_envs import checks

STRONG = "strong:playouts=20000,seconds=2"  # the seconds are for slow envs
MOST_GAMES = 1_000
_JUDGED_AT_ONCE = 6  # moves
_JUDGING_SECONDS = 1.0  # that a search takes at most


class Table(Room):
    """Only the latest game can go on. The others can be looked at, reviewed and saved."""

    games: list[Duel]  # type: ignore[assignment]

    def __init__(
        self,
        game: str,
        player: str | None,
        analyst: str | None,
        network: Network | None,
        second: bool,
        seed: int | None,
    ) -> None:
        """Without an `analyst`, a `strong` player lends its options, such as `weights`, to one."""
        is_strong = player and player.partition(":")[0].strip().lower() == "strong"
        analyst = analyst or (player if player and is_strong else "strong")
        self._judge = make_judge(analyst)
        self._judge.playouts, self._judge.seconds = None, _JUDGING_SECONDS
        self._judge.searcher.advises = False
        own = {default_name(player): player} if player else {}
        self._players = own | {"strong": STRONG} | {level: level for level in LEVELS} | own
        self._game, self._analyst_name = game, analyst
        self._seed = seed and checks.integer("seed", seed, 0, 2**61)  # which a log can hold
        self._unjudged: list[Duel] = []
        super().__init__(make_judge(analyst), None, {})
        self._watch(self._judge)

        start = Transcript(game=freeze(game), title="", names=())
        first = Session(env := self._scratch.env_for(start))
        side = int(second) ^ (first.mover if is_chess(env) else 0)  # Black may be the first to move
        self._begin(New(side=1 if side else 0, opponent=0))
        self._network = network or network_of(self.games[0].opponent) or self._network
        settings = {"opponents": list(self._players), "formats": saving.formats(env)}
        self._post({"settings": settings | {"analyst": analyst, "game": game}})

    def moves(self) -> Sequence[str]:
        """A line for each game that has begun."""
        return [
            f"{each.transcript.title}: {' '.join(each.session.moves)}"
            for each in self.games
            if each.session.moves
        ]

    def close(self) -> None:
        self.games[-1].close()
        super().close()

    def _at_table(self, command: TableCommand) -> Data:
        if isinstance(command, New):
            return self._begin(command)
        duel = numbered(self.games, command.game)
        if isinstance(command, Save):
            name = f"game-{command.game + 1}{saving.SUFFIXES[command.format]}"
            return {"name": name, "text": saving.saved(duel, self._game, command.format).decode()}
        if isinstance(command, Judge):
            if duel.why_unjudged:
                raise ValueError(duel.why_unjudged)
            duel.check_repeats(self._scratch)
            self._unjudged += [duel] * (duel not in self._unjudged)
        elif isinstance(command, Play):
            duel.play(command.played, command.move)
        elif isinstance(command, Undo):
            duel.undo(self._scratch)
        else:
            duel.fault = ""
        if isinstance(command, Play | Undo):
            self._rounds = ()
        return self._show(duel)

    def _begin(self, new: New) -> Data:
        if new.opponent >= len(self._players):
            raise ValueError(f"There is no opponent {new.opponent}.")
        if (number := len(self.games)) == MOST_GAMES:
            raise ValueError(f"One server holds {MOST_GAMES:,} games at most.")
        name, player = [*self._players.items()][new.opponent]
        names = [name, PERSON] if new.side else [PERSON, name]
        seed = secrets.randbits(32) if self._seed is None else self._seed + number
        start = Transcript(
            game=freeze(self._game),
            title=f"Game {number + 1}",
            names=names,
            seed=seed,
            index=number,
        )
        duel = Duel(self._from(new.start, start), new.side, player, self.pictures)
        self._watch(duel.opponent)
        for last in self.games[-1:]:
            last.close()
            self._show(last)
        self.games.append(duel)
        self._rounds = ()
        return self._show(duel)

    def _from(self, place: Place | None, start: Transcript) -> Transcript:
        if place is None:
            return start
        session = numbered(self.games, place.game).position(place, self._scratch)
        if session.over:
            raise ValueError("The game is over in that position.")
        moves = session.actions
        return replace(start, seed=session.seed, actions=moves, opening=len(moves))

    def _show(self, duel: Duel) -> Data:
        """Post the game, and return what a command answers."""
        review, number = self._review(), duel.transcript.index
        game = duel.post() | {"stake": page.stake(review.rows_of(number))}
        game["is_being_judged"] = duel in self._unjudged
        self._post({f"game {number}": game, "summary": page.summary(review)})
        return {"game": number}

    def _review(self) -> Review:
        transcripts = [each.transcript for each in self.games]
        verdicts = [[verdict for verdict, _ in each.verdicts] for each in self.games]
        return Review(transcripts, verdicts, agent=self._analyst_name, blunder=BLUNDER)

    def _next_chore(self) -> Chore | None:
        if self.games[-1].turn == "opponent" and not self.games[-1].fault:
            return Chore(self._answer, yields_to=(Undo, New))
        return Chore(self._judge_some) if self._unjudged else super()._next_chore()

    def _has_secrets(self) -> bool:
        return self.games[-1].has_secrets

    def _answer(self) -> None:
        duel = self.games[-1]
        try:
            duel.answer()
        except Exception as error:
            print(f"The opponent made no move. {self._explain(error)}", file=sys.stderr)
            # The cause may quote what only the opponent can see.
            cause = "The terminal says why." if duel.has_secrets else self._explain(error)
            duel.fault = f"Your opponent made no move. {cause}"
        if duel.fault or duel.turn != "opponent" or not duel.has_secrets:  # posts can be counted
            self._show(duel)

    def _judge_some(self) -> None:
        duel = self._unjudged[0]
        transcript, first = duel.transcript, len(duel.verdicts)
        moves = range(first, min(first + _JUDGED_AT_ONCE, len(transcript.actions)))
        try:
            verdicts = [verdict for verdict, _ in duel.verdicts]
            with suppress(Abandoned):  # a command waits, and what is done by now is kept
                if not self._judge.playouts:
                    start = transcript.position(self._scratch.env_for(transcript), 0)
                    self._judge.playouts = default_playouts(self._judge, start)
                for verdict in judge(transcript, moves, self._judge, 0):
                    verdicts.append(verdict)
            rows = Review([transcript], [verdicts], agent="", blunder=BLUNDER).rows()
            for played in range(first, len(verdicts)):
                session = transcript.position(self._scratch.env_for(transcript), played)
                about = verdicts[played], rows[played], duel.painter, BLUNDER
                duel.verdicts.append((verdicts[played], page.describe(transcript, session, *about)))
            is_done = len(verdicts) == len(transcript.actions)
        except Exception as error:
            self._post({"notice": f"This game cannot be reviewed. {self._explain(error)}"})
            is_done = True
        if is_done:
            del self._unjudged[0]
        self._show(duel)
