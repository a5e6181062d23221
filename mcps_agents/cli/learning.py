"""The command that learns a game."""

from pathlib import Path
from typing import Annotated

from typer import Option

from mcps_agents.arena.results import MatchResult, match_report
from mcps_agents.cli.common import AsJson, Game, show, show_json
from mcps_agents.cli.matches import Scheduler, Workers, running
from mcps_agents.learning import run
from mcps_agents.models import weights as files


def learn(
    game: Game,
    out: Annotated[Path, Option(help="The .npz file of weights. If it exists, learning goes on.")],
    minutes: Annotated[float, Option(help="How long to have learned in all.")] = run.MINUTES,
    games: Annotated[
        int | None,
        Option(help="Games in the final evaluation match: 100, or fewer if long. 0 skips it."),
    ] = None,
    seed: Annotated[int, Option(help="Varies the games and the first weights.")] = 0,
    model: Annotated[
        str | None, Option(help="n-tuples or convolutions. By default it keeps the stronger.")
    ] = None,
    also: Annotated[
        list[str] | None,
        Option(help="The game with other settings, such as go:board_size=13. It can be repeated."),
    ] = None,
    plot: Annotated[Path | None, Option(help="Draw strength against minutes in this file.")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Learn a game by self-play, for strong:weights=FILE."""
    with running(out, workers, scheduler) as how:
        result = run.learn(
            game,
            minutes=minutes,
            games=games,
            seed=seed,
            model=model,
            also=also or (),
            plot=plot,
            **how,
        )
    weights = files.load(out)
    chosen = {"model": weights.model.name, "search": weights.search}
    if as_json:
        show_json({"version": 1, "out": str(out), **chosen, "match": result and result.to_dict()})
        return
    if result:
        show(match_report(result))
    print("The model is {model}, and its search {search}.".format(**chosen))
    print(_verdict(result, out))


def _verdict(result: MatchResult | None, out: Path) -> str:
    if result is None:
        return f"The weights are in {out}."
    if result.score_interval[0] > 0.5:
        return (
            f"Learning paid: at equal time it scores {result.score:.0%}. Play strong:weights={out}"
        )
    if result.score_interval[1] < 0.5:
        return f"Nothing was gained: strong plays better without {out}. More --minutes may help."
    return f"This match shows no clear gain from {out}. Try more --minutes, or more --games."
