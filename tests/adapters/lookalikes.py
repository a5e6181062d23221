"""OpenSpiel states that a player cannot tell apart, made without any of the planner's code."""

import random


def settle(state, rng):
    while state.is_chance_node():
        outcomes, odds = zip(*state.chance_outcomes(), strict=True)
        state.apply_action(rng.choices(outcomes, odds)[0])
    return state


def movers(state):
    return [player for player in range(state.num_players()) if state.legal_actions(player)]


def play(state, choose, rng):
    """Make one move, or one joint move, by `choose(player)`. Then let chance move."""
    actions = {player: choose(player) for player in movers(state)}
    assert all(action in state.legal_actions(player) for player, action in actions.items())
    if state.is_simultaneous_node():
        state.apply_actions([actions.get(player, 0) for player in range(state.num_players())])
    else:
        state.apply_action(*actions.values())
    settle(state, rng)


def random_state(game, moves, seed):
    """The last position with a move to make in so many random moves."""
    rng = random.Random(seed)
    state = settle(game.new_initial_state(), rng)
    for _ in range(moves):
        child = state.clone()
        play(child, lambda player: rng.choice(state.legal_actions(player)), rng)  # noqa: B023
        if child.is_terminal():
            break
        state = child
    return state


def lookalike(state, player, seed, attempts=300):
    """A state with another history that looks the same to the player, or `None` if none is found.

    It changes one action at a time, or swaps two, and keeps each change that goes unnoticed.
    """
    rng, game, history = random.Random(seed), state.get_game(), state.history()
    _, real, options = _follow(game, history, player)
    found = None
    for _ in range(attempts if history else 0):
        changed, place = history[:], rng.randrange(len(history))
        changed[place] = rng.choice(options[place] or [history[place]])
        if changed[place] in history and rng.random() < 0.7:
            others = [at for at, action in enumerate(history) if action == changed[place]]
            changed[rng.choice(others)] = history[place]
        other, seen, its_options = _follow(game, changed, player)
        if seen == real:
            history, options = changed, its_options
            found = other if history != state.history() else found
    return found


def _follow(game, history, player):
    """The state after a history, all that the player knows of it, and the choices at each step."""
    state, seen, options = game.new_initial_state(), [], []
    recalls = game.get_type().provides_information_state_string
    look = type(state).information_state_string if recalls else type(state).observation_string
    while len(options) < len(history):
        at_once = state.is_simultaneous_node()
        actors = range(game.num_players()) if at_once else [state.current_player()]
        actions = history[len(options) : len(options) + len(actors)]
        if state.is_terminal() or len(actions) < len(actors):
            return None, None, None
        for actor, action in zip(actors, actions, strict=True):
            options.append(state.legal_actions(actor) if at_once else state.legal_actions())
            if options[-1] and action not in options[-1]:
                return None, None, None
            if actor == player:
                seen.append((look(state, player), options[-1], action))
        if not recalls:
            seen.append(look(state, player))
        state.apply_actions(actions) if at_once else state.apply_action(*actions)
    if state.is_chance_node() or state.is_terminal():
        return None, None, None
    return state, [*seen, look(state, player), state.legal_actions(player)], options
