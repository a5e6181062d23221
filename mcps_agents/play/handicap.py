"""Where the stones of a fixed handicap go, as GTP defines it."""


def most_fixed_stones(size: int) -> int:
    """Boards below 7x7 have no star points. On 7x7 and on even sizes only the corners have."""
    return 0 if size < 7 else 4 if size == 7 or size % 2 == 0 else 9


def fixed_points(size: int, count: int) -> list[int]:
    """The actions that place `count` stones, or as many as the board has star points for."""
    count = min(count, most_fixed_stones(size))
    near = 2 if size < 13 else 3
    middle, far = size // 2, size - 1 - near
    corners = [(far, near), (near, far), (near, near), (far, far)]
    sides = [(middle, near), (middle, far), (far, middle), (near, middle)]
    cells = (corners + sides)[:count]
    if count > 4 and count % 2:
        cells[count - 1 :] = [(middle, middle)]
    return [row * size + column for row, column in cells]
