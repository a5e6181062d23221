"""The names by which `gymnasium.make` and `make_vec` know the games."""

import gymnasium

import mcps_envs

GYMNASIUM_IDS = {
    f"mcps/{game.__name__.removesuffix('Env')}-v0": name for name, game in mcps_envs.GAMES.items()
}


def register_envs() -> None:
    for name, game in GYMNASIUM_IDS.items():
        gymnasium.register(
            name,
            "mcps_agents.rl.env:make_env",
            vector_entry_point="mcps_agents.rl.vector.env:make_vector_env",
            kwargs={"game": game},
            # The env checks for itself, and these two wrappers would hide its methods.
            order_enforce=False,
            disable_env_checker=True,
        )
