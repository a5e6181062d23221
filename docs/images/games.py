"""Draws games.png, beside this file: each game part-way through MCPS self-play."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

import mcps_envs
from mcps_agents import MCPSAgent

HEIGHT, TITLE, GAP = 300, 36, 10
PANELS = [  # title, game, board size, opening, moves played
    ("Hex", "hex", 9, "", 21),
    ("Go", "go", 9, "E5 C4", 26),
    ("AtariGo", "atari_go", 7, "D4 D5 E5 E4", 14),
    ("NoGo", "nogo", 7, "", 24),
    ("Wargame", "wargame", 9, "", 25),
]


def panel(game: str, size: int, opening: str, moves: int) -> Image.Image:
    env = mcps_envs.make(game, board_size=size, render_mode="rgb_array")
    agent = MCPSAgent(playouts=5_000, seed=0)
    env.reset()
    for move in opening.split():
        env.step(env.text_to_action(move))
    while len(env.moves) < moves and not env.terminations["player_0"]:
        env.step(agent.act(env))
    image = Image.fromarray(env.render())
    return image.resize((image.width * HEIGHT // image.height, HEIGHT), Image.Resampling.LANCZOS)


def main() -> None:
    panels = {title: panel(*game) for title, *game in PANELS}
    width = sum(image.width + GAP for image in panels.values()) + GAP
    sheet, left = Image.new("RGB", (width, TITLE + HEIGHT + GAP), "white"), GAP
    for title, image in panels.items():
        sheet.paste(image, (left, TITLE))
        middle = (left + image.width / 2, TITLE / 2)
        ImageDraw.Draw(sheet).text(middle, title, "black", ImageFont.load_default(22), anchor="mm")
        left += image.width + GAP
    palette = sheet.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2)
    palette.save(Path(__file__).with_suffix(".png"), optimize=True)


if __name__ == "__main__":
    main()
