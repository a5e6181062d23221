import dataclasses
import pickle
import sys

import numpy as np
import pytest

from mcps_agents import MCPSAgent
from mcps_envs.render import Piece, Scene, Window, to_image, to_text, window
from tests.envs.playing import GAMES, midgame, play_on, start

every_game = pytest.mark.parametrize("game", GAMES)


def test_hex_as_text():
    assert start("hex", "c1 a2 b2", board_size=3, render_mode="ansi").render().splitlines() == [
        "   a b c",
        " 1  . . X  1",
        "  2  O(X).  2",
        "   3  . . .  3",
        "       a b c",
    ]


def test_go_as_text():
    assert start("go", "B2 C3", board_size=3, render_mode="ansi").render().splitlines() == [
        "   A B C",
        "3  . .(O) 3",
        "2  . X .  2",
        "1  . . .  1",
        "   A B C",
    ]


def test_units_and_terrain_as_text():
    scene = Scene(
        grid="squares",
        columns="abc",
        rows="21",
        pieces={(0, 0): Piece(1, 6), (1, 1): Piece(0, 3)},
        terrain={(0, 0): "objective", (0, 2): "rock", (1, 0): "cover"},
        last_move=(1, 1),
        caption="Moves left: 9",
    )
    assert to_text(scene).splitlines() == [
        "    a   b   c",
        "2  D6*  .  ###  2",
        '1  """(A3 ) .   1',
        "    a   b   c",
        "Moves left: 9",
    ]


@every_game
@pytest.mark.parametrize("size", [7, 19])
def test_an_image_keeps_its_even_size_and_shows_every_move(game, size):
    env = start(game, board_size=size, render_mode="rgb_array")
    frames = [env.render(), *(play_on(env, 1, seed).render() for seed in range(5))]
    ((height, width, channels),) = {frame.shape for frame in frames}
    assert (height % 2, width % 2, channels, frames[0].dtype) == (0, 0, 3, np.uint8)
    assert len({frame.tobytes() for frame in frames}) == len(frames)


def changed(scene, **changes):
    """The pixels that differ once the scene is changed: their positions, and their new colours."""
    before, after = to_image(scene), to_image(dataclasses.replace(scene, **changes))
    differs = (before != after).any(axis=-1)
    return np.argwhere(differs), after[differs]


@pytest.mark.parametrize("grid", ["hexagons", "lines"])
def test_stones_have_their_colour_and_place(grid):
    scene = Scene(grid=grid, columns="abc", rows="123")
    black_at, black = changed(scene, pieces={(0, 2): Piece(0)})
    white_at, white = changed(scene, pieces={(2, 0): Piece(1)})
    assert np.median(black) < 80 and np.median(white) > 180
    down, right = white_at.mean(axis=0) - black_at.mean(axis=0)
    assert down > 0 > right


def test_an_image_shows_all_of_a_scene():
    scene = Scene(grid="squares", columns="ab", rows="21", pieces={(0, 0): Piece(0, 5)})
    variants = [
        {},
        {"pieces": {(0, 0): Piece(0, 4)}},
        {"pieces": {(0, 0): Piece(1, 5)}},
        {"last_move": (0, 0)},
        {"columns": "xy"},
        {"rows": "12"},
        {"caption": "Moves left: 3"},
        *({"terrain": {(0, 0): kind}} for kind in ("rock", "cover", "objective")),
    ]
    images = {to_image(dataclasses.replace(scene, **changes)).tobytes() for changes in variants}
    assert len(images) == len(variants)


@every_game
def test_heat_tints_in_proportion_and_leaves_no_trace(game):
    scene = start(game, board_size=7).scene()
    plain, heat, tints = to_image(scene), np.full((7, 7), np.nan), []
    for value in (0.2, 1, np.nan):
        heat[4, 1] = value
        tints.append(np.abs(to_image(scene, heat).astype(int) - plain).sum())
    assert tints[1] > tints[0] > tints[2] == 0


@pytest.mark.parametrize(
    ("heat", "message"),
    [(np.zeros(81), "shape"), (np.full((9, 9), 2), "0 to 1"), (np.full((9, 9), -np.inf), "0 to 1")],
)
def test_bad_heat(heat, message):
    with pytest.raises(ValueError, match=message):
        to_image(start("go").scene(), heat)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"grid": "hex"}, "Unknown grid"),
        ({"rows": ""}, "number of rows"),
        ({"terrain": {(0, 0): "swamp"}}, "Unknown terrain"),
        ({"pieces": {(0, 0): Piece(2)}}, "player"),
        ({"last_move": (0, 2)}, "not on the board"),
    ],
)
def test_bad_scenes(changes, message):
    with pytest.raises(ValueError, match=message):
        Scene(**{"grid": "lines", "columns": "ab", "rows": "21", **changes})


def test_rendering_without_a_mode_warns():
    with pytest.warns(UserWarning, match="render_mode"):
        assert start("hex").render() is None


@pytest.mark.parametrize("pygame_installed", [False, True])
def test_human_mode_prints_each_move_where_there_is_no_window(
    pygame_installed, monkeypatch, capsys
):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    if not pygame_installed:
        monkeypatch.setitem(sys.modules, "pygame", None)
    start("hex", "a1", render_mode="human").close()
    boards = [to_text(start("hex", moves).scene()) for moves in ("", "a1")]
    assert capsys.readouterr().out == "".join(f"{board}\n\n" for board in boards)


@every_game
def test_planning_and_copying_draw_nothing(game, monkeypatch, capsys):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    env = midgame(game, render_mode="human")
    capsys.readouterr()
    MCPSAgent(playouts=20).act(env)
    env.restore_state(pickle.loads(pickle.dumps(env)).clone_state())
    assert capsys.readouterr().out == ""
    env.render()
    assert capsys.readouterr().out.strip("\n") == to_text(env.scene())


@pytest.fixture
def pygame(monkeypatch):
    """pygame, with its dummy display passing for a real one."""
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr(window, "_UNSEEN_DRIVERS", ())
    return pytest.importorskip("pygame")


def on_screen(pygame):
    return pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)


def test_two_windows_share_the_display_and_outlive_each_other(pygame):
    scenes = [midgame(game).scene() for game in ("hex", "wargame")]
    windows = [Window("Game", fps=1000) for _ in scenes]
    for shown, scene in zip(windows, scenes, strict=True):
        shown.show(scene)
        assert np.array_equal(on_screen(pygame), to_image(scene))
    windows[1].close()
    windows[0].show(scenes[0])
    assert np.array_equal(on_screen(pygame), to_image(scenes[0]))
    windows[0].close()
    assert not pygame.display.get_init()


def test_the_terminal_takes_over_when_the_user_closes_the_window(pygame, capsys):
    shown, scene = Window("Game", fps=1000), start("go").scene()
    shown.show(scene)
    pygame.event.post(pygame.event.Event(pygame.QUIT))
    shown.show(scene)
    assert not pygame.display.get_init() and to_text(scene) in capsys.readouterr().out
