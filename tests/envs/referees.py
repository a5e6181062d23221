"""The rules again, slowly, with sets and flood fills. They share no code with the games.

A referee has `player`, `legal()`, `play(action)` and, once the game is over, Black's `result`.
"""

import functools

ORTHOGONAL = ((-1, 0), (0, 1), (1, 0), (0, -1))
DIAGONAL = ((-1, -1), (-1, 1), (1, -1), (1, 1))
HEXAGONAL = (*ORTHOGONAL, (-1, 1), (1, -1))


@functools.cache
def around(size, point, steps=ORTHOGONAL):
    row, column = divmod(point, size)
    cells = [(row + down, column + right) for down, right in steps]
    return frozenset(r * size + c for r, c in cells if 0 <= r < size and 0 <= c < size)


def flood(size, seeds, within, steps=ORTHOGONAL):
    reached, frontier = set(seeds), list(seeds)
    while frontier:
        for point in around(size, frontier.pop(), steps):
            if point in within and point not in reached:
                reached.add(point)
                frontier.append(point)
    return reached


def hex_connected(size, player, stones):
    """Black (0) joins the first row to the last, and White the first column to the last."""
    start = {point for point in stones if divmod(point, size)[player] == 0}
    return any(divmod(p, size)[player] == size - 1 for p in flood(size, start, stones, HEXAGONAL))


def true_eyes(size, mine, theirs):
    def is_eye(point):
        diagonals = around(size, point, DIAGONAL)
        allowed = 1 if len(diagonals) == 4 else 0
        return around(size, point) <= mine and len(diagonals & theirs) <= allowed

    return set(filter(is_eye, set(range(size * size)) - mine - theirs))


class Stones:
    def __init__(self, size):
        self.size, self.player, self.result = size, 0, None
        self.stones = (frozenset(), frozenset())

    def empty(self):
        return set(range(self.size**2)) - self.stones[0] - self.stones[1]

    def win(self, player):
        self.result = 1 - 2 * player

    def in_seat_order(self, mine, theirs):
        return (theirs, mine) if self.player else (mine, theirs)

    def contents(self):
        return tuple(dict.fromkeys(stones, 1) for stones in self.stones)


class Hex(Stones):
    def __init__(self, size, swap=False):
        super().__init__(size)
        self.swap, self.moves = swap, 0

    def legal(self):
        return self.empty() | ({self.size**2} if self.swap and self.moves == 1 else set())

    def play(self, action):
        mine, theirs = self.stones[self.player], self.stones[1 - self.player]
        if action == self.size**2:
            row, column = divmod(*theirs, self.size)
            action, theirs = column * self.size + row, frozenset()
        self.stones = self.in_seat_order(mine | {action}, theirs)
        if hex_connected(self.size, self.player, self.stones[self.player]):
            self.win(self.player)
        self.player, self.moves = 1 - self.player, self.moves + 1


class Chains(Stones):
    def choked(self, point, own, other):
        """The chain at `point` if it has no liberty, or else nothing."""
        chain, frontier = {point}, [point]
        while frontier:
            for neighbour in around(self.size, frontier.pop()) - chain:
                if neighbour in own:
                    chain.add(neighbour)
                    frontier.append(neighbour)
                elif neighbour not in other:
                    return set()
        return chain

    def after(self, point):
        """Both sides' stones after a move, or None for a suicide."""
        mine, theirs = self.stones[self.player] | {point}, self.stones[1 - self.player]
        for neighbour in around(self.size, point) & theirs:
            theirs -= self.choked(neighbour, self.stones[1 - self.player], mine)
        return None if self.choked(point, mine, theirs) else self.in_seat_order(mine, theirs)

    def captures(self, point):
        return self.after(point)[1 - self.player] != self.stones[1 - self.player]

    def legal(self):
        return set(filter(self.allows, self.empty()))


class AtariGo(Chains):
    def allows(self, point):
        return self.after(point) is not None

    def play(self, action):
        captured, self.stones = self.captures(action), self.after(action)
        self.player = 1 - self.player
        if captured or not any(map(self.allows, self.empty())):
            self.win(1 - self.player)


class NoGo(AtariGo):
    def allows(self, point):
        return super().allows(point) and not self.captures(point)


class Go(Chains):
    def __init__(self, size, komi=7.5, ko="positional", max_moves=None):
        super().__init__(size)
        self.komi, self.ko, self.max_moves = komi, ko, max_moves or 4 * size**2
        self.history, self.passes = [self.stones], 0

    def allows(self, point):
        barred = self.history if self.ko == "positional" else self.history[-2:]
        stones = self.after(point)
        return stones is not None and stones not in barred

    def legal(self):
        return super().legal() | {self.size**2}

    def score(self):
        black, white = (flood(self.size, stones, self.empty()) for stones in self.stones)
        return len(black - white) - len(white - black) - self.komi

    def play(self, action):
        if action == self.size**2:
            self.passes += 1
        else:
            self.stones, self.passes = self.after(action), 0
        self.history.append(self.stones)
        self.player = 1 - self.player
        if self.passes == 2 or len(self.history) > self.max_moves:
            self.result = (self.score() > 0) - (self.score() < 0)


class Wargame:
    """It reads the map and the armies from the attacker's observation, as the docs describe it."""

    def __init__(self, planes):
        self.size, self.player, self.result = len(planes), 0, None
        layers = [
            {cell: value for cell, value in enumerate(plane.ravel().tolist()) if value}
            for plane in planes.transpose(2, 0, 1)
        ]
        *self.armies, self.rock, self.cover, (self.objective,) = layers[:5]
        self.moves_left = int(planes[0, 0, 6])
        self.distance, ring, steps = {}, {self.objective}, 0
        while ring:
            self.distance |= dict.fromkeys(ring, steps)
            ring = {cell for inner in ring for cell in around(self.size, inner)}
            ring, steps = ring - self.distance.keys() - self.rock.keys(), steps + 1

    def contents(self):
        return tuple(self.armies)

    def destination(self, action):
        origin, direction = divmod(action, 5)
        step = ((0, 0), *ORTHOGONAL)[direction]
        return next(iter(around(self.size, origin, (step,))), None)

    def allows(self, action):
        origin, cell = action // 5, self.destination(action)
        if cell == origin:
            return True
        if cell is None or any(cell in things for things in (self.rock, *self.armies)):
            return False
        return self.player == 1 or self.distance[cell] < self.distance[origin]

    def legal(self):
        orders = (5 * cell + order for cell in self.armies[self.player] for order in range(5))
        return set(filter(self.allows, orders))

    def targets(self, action):
        return around(self.size, self.destination(action)) & self.armies[1 - self.player].keys()

    def play(self, action):
        mine, theirs = self.armies[self.player], self.armies[1 - self.player]
        mine[self.destination(action)] = mine.pop(action // 5)
        for target in self.targets(action):
            supporters = len(around(self.size, target) & mine.keys()) - 1
            theirs[target] -= 2 + supporters - (target in self.cover)
            if theirs[target] <= 0:
                del theirs[target]
        self.player, self.moves_left = 1 - self.player, self.moves_left - 1
        if self.objective in self.armies[0] or not self.armies[1]:
            self.result = 1
        elif not self.armies[0] or not self.moves_left:
            self.result = -1


def referee_for(env):
    """A referee for an env that has just been reset."""
    if env.name == "wargame":
        return Wargame(env.observe("player_0")["observation"])
    options = dict(env.settings)
    kind = {"hex": Hex, "go": Go, "atari_go": AtariGo, "nogo": NoGo}[env.name]
    return kind(options.pop("board_size"), **options)
