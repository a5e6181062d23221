"""Learning a game from the planner's own games: expert iteration (Anthony et al., 2017)."""
