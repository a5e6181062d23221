"""Planning in Leduc poker without seeing the opponent's card. It needs `pettingzoo[classic]`."""

from pettingzoo.classic.rlcard_envs import leduc_holdem

from mcps_agents import make_agent


def redeal(env, rng):
    """Deal again all that the mover cannot see. `env` is the planner's copy for one playout."""
    game = env.unwrapped.env.game
    opponent = game.players[1 - env.possible_agents.index(env.agent_selection)]
    unseen = sorted([opponent.hand, *game.dealer.deck], key=str)  # sorting forgets the real deal
    rng.shuffle(unseen)
    opponent.hand, *game.dealer.deck = unseen


if __name__ == "__main__":
    env, hands, chips = leduc_holdem.env(), 50, 0.0
    agents = {
        "player_0": make_agent("strong", playouts=100, seed=0, resample=redeal),
        "player_1": make_agent("random", seed=0),
    }
    for hand in range(hands):
        env.reset(seed=hand)
        while not env.terminations[env.agent_selection]:
            env.step(agents[env.agent_selection].act(env))
        chips += env.rewards["player_0"]
    print(f"{chips / hands:+.2f} big blinds a hand against random play, over {hands} hands")
