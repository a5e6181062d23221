"""The commands that learn a game, and that find a player's weaknesses."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mcps_agents.arena.results import MatchResult, match_report
from mcps_agents.cli.common import AsJson, Game, show, show_json
from mcps_agents.cli.matches import Scheduler, Workers, running
from mcps_agents.learning import exploiting, run
from mcps_agents.learning.responses.result import report as response_report
from mcps_agents.models import weights as files
from mcps_agents.models.strategies.table import Table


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
        str | None,
        Option(
            help="n-tuples or convolutions; with secrets, table or network. By default the best."
        ),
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
    if weights.strategy:
        print(f"{_strategy_verdict(weights)} Play strong:weights={out} or policy:weights={out}")
        return
    print("The model is {model}, and its search {search}.".format(**chosen))
    print(_verdict(result, out))


def exploit(
    game: Game,
    player: Annotated[str, Argument(help="A player, as for a match.")],
    minutes: Annotated[
        float | None, Option(help="Learn a response for this long, where an exact one is too dear.")
    ] = None,
    guide: Annotated[
        str, Option(help="The player whose moves a learned response begins with, or none.")
    ] = exploiting.AUTO,
    samples: Annotated[
        int, Option(help="How often to ask a player in each state, if it cannot tell its mixture.")
    ] = exploiting.SAMPLES,
    games: Annotated[
        int | None,
        Option(help="How many test a learned response, or else give the odds of a game's chance."),
    ] = None,
    seed: Annotated[int, Option(help="Varies those samples and games.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Find what a best response gains against a player: exactly, or by learning one."""
    adviser = None if guide.strip().lower() == "none" else guide
    with redirect_stdout(sys.stderr):  # what players print is not the report
        found = exploiting.exploit(
            game, player, minutes=minutes, guide=adviser, samples=samples, games=games, seed=seed
        )
    if as_json:
        show_json(found.to_dict())
        return
    if isinstance(found, exploiting.LearnedResponse):
        show(response_report(found))
        return
    for seat, (best, own) in enumerate(zip(found.responses, found.returns, strict=True)):
        print(
            f"In seat {seat}, a best response gets {best:+.4f} a game, and the player {own:+.4f}."
        )
    print(f"Exploitability: {found.exploitability:.4g}, over {found.states:,} information states.")
    if found.samples:
        print(f"The player's mixtures are from {found.samples:,} of its moves in each state.")
    if found.games:
        print(f"The odds of chance are from {found.games:,} games.")
    print("Sampling tends to overstate it." if found.samples or found.games else "It is exact.")


def _strategy_verdict(weights: files.Weights) -> str:
    if isinstance(table := weights.model, Table):
        return (
            f"The model is a table of {len(table.keys):,} information states. In the game as it "
            f"was learned, a best response gains {table.exploitability:.2g}."
        )
    gain = (
        f" In self-play the first player gets {weights.curve[-1].mean:.4g}."
        if weights.curve
        else ""
    )
    return f"The model is a network that has learned from {weights.positions:,} moves.{gain}"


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
