"""The opponent env in words, for training a language model."""

from typing import Any

import gymnasium

from mcps_agents.agents.search_agent import SearchAgent
from mcps_agents.arena.review.judge import check_open, judge
from mcps_agents.play.entrants import freeze
from mcps_agents.play.games import make_game
from mcps_agents.play.notations import notation_of
from mcps_agents.play.session import Session
from mcps_agents.play.transcript import Transcript
from mcps_agents.players.named import Player, own_agent
from mcps_agents.players.text.dialogue import RETRIES, Dialogue, check_options
from mcps_agents.rl.env import DEFAULT_OPPONENT
from mcps_agents.rl.opposition import Opposed, seats_to_draw
from mcps_agents.rl.roster import Opponent
from mcps_envs import checks

_IDLE = "The game ended before your first move. Reply with anything."


class AnyText(gymnasium.spaces.Text):
    """Gymnasium's own space must list its characters, but a model may write any."""

    def __init__(self) -> None:
        super().__init__(100, min_length=0)  # the length of its samples

    def contains(self, x: object) -> bool:
        return isinstance(x, str)


class TextOpponentEnv(Opposed, gymnasium.Env):
    """A game whose observations are prompts and whose actions are replies.

    The prompts are those of a `TextPlayer`. See docs/language-models.md.

    Args:
        game: Any game that a match takes, but a Gymnasium env. It stays reachable as `game`.
        opponent, seat, opening_moves: As for `OpponentEnv`.
        retries, rules: As for `TextPlayer`. Each reply is a step, legal or not.
        forfeit_reward: What the step pays in which the retries run out, and the episode ends.
        judge: A search agent, by which `info` tells how much value each move lost.
    """

    metadata: dict[str, Any] = {"render_modes": []}  # noqa: RUF012 (Gymnasium's convention)

    def __init__(
        self,
        game: object,
        opponent: Opponent = DEFAULT_OPPONENT,
        *,
        seat: str | int = "random",
        opening_moves: int = 0,
        retries: int = RETRIES,
        rules: str | None = None,
        forfeit_reward: float = -1.0,
        judge: Player | None = None,
    ) -> None:
        check_options(retries, rules)
        self._retries, self._rules = retries, rules
        self._forfeit_reward = checks.number("forfeit_reward", forfeit_reward, -1e18, 1e18)
        self._judge = None if judge is None else own_agent(judge)
        self._frozen = b"" if judge is None else freeze(game)
        super().__init__(make_game(game), opponent, opening_moves)
        self._seats = seats_to_draw(self.game, seat)
        self.observation_space, self.action_space = AnyText(), AnyText()
        self._dialogue: Dialogue | None = None  # None while the learner has no move to make
        if self._judge is not None:
            if not isinstance(self._judge, SearchAgent):
                raise ValueError(f"The judge {judge!r} is no search agent, so it values no moves.")
            if len(self.game.possible_agents) > 2:
                raise ValueError("A judge needs a game of one or two players.")
            check_open(Session(self.game), self._judge)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        super().reset(seed=seed)
        self._playing = False
        self._learner = self._seats[self.np_random.integers(len(self._seats))]
        self._opposition.start([self._learner], self.np_random, None)
        self._playing = True
        if self._opposition.idle:
            self._dialogue = None
            return _IDLE, self._info()
        return self._ask(), self._info()

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        if not self._playing:
            raise gymnasium.error.ResetNeeded("No episode is in progress: call reset().")
        if not isinstance(action, str):
            raise TypeError(f"An action is the text of a reply, not {action!r}.")
        if (dialogue := self._dialogue) is None:
            return self._play(int(self.game.action_space(self._learner).start), {})
        error = dialogue.hear(action).error
        if (move := dialogue.action) is not None:
            names = {action: name for name, action in dialogue.choices.items()}
            return self._play(move, {"move": names[move]} | self._verdict(move, names))
        if not dialogue.is_over:
            return dialogue.prompt, 0.0, False, False, self._info() | {"error": error}
        self._playing, self._dialogue = False, None
        self._opposition.forfeit()
        info = self._info() | {"error": error}
        return f"{error} You forfeit the game.", self._forfeit_reward, True, False, info

    def _play(
        self, action: int, about: dict[str, Any]
    ) -> tuple[str, float, bool, bool, dict[str, Any]]:
        self._playing, self._dialogue = False, None
        reward = self._opposition.step(action)[self._learner]
        *_, terminated, truncated, _ = self.game.last(observe=False)
        self._playing = not (terminated or truncated)
        text = self._ask() if self._playing else "The game is over."
        return text, reward, bool(terminated), bool(truncated), self._info() | about

    def _ask(self) -> str:
        self._dialogue = Dialogue(notation_of(self.game), self._retries, self._rules)
        return self._dialogue.prompt

    def _info(self) -> dict[str, Any]:
        info = {
            "legal_moves": tuple(self._dialogue.choices if self._dialogue else ()),
            "move": "",
            "error": "",
            "seat": self.game.possible_agents.index(self._learner),
            "opponent_name": self._opposition.name,
        }
        return info | ({"value_lost": 0.0, "best_move": ""} if self._judge else {})

    def _verdict(self, action: int, names: dict[int, str]) -> dict[str, Any]:
        """As a review gives it. It draws nothing from the generator that the games come from."""
        if self._judge is None:
            return {}
        seed, actions = self._opposition.seed, (*self._opposition.actions, action)
        game = Transcript(game=self._frozen, title="The game", names=(), actions=actions, seed=seed)
        (verdict,) = judge(game, range(len(actions) - 1, len(actions)), self._judge, seed)
        lost = float(verdict.value - verdict.played_value)
        return {"value_lost": lost, "best_move": names[verdict.line[0]]}
