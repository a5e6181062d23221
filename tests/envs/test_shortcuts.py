"""Our short way through the compiler gives what the same functions give in plain Python."""

import itertools
import math
from typing import Annotated

import numpy as np
import pytest

from mcps_envs.native.compiler import entry, kernel, uncompiled
from mcps_envs.native.structs import Struct

pytestmark = pytest.mark.kernels


def loops(start, stop, step):
    digest, before, last = 0, 1, 2
    for value in range(start, stop, step):
        digest = (7 * digest + value) % 1_000_003
        before, last = last, before + value
        for inner in range(value, stop):
            if inner == 3:
                continue
            if inner == 5:
                break
            digest += inner
        else:
            digest += 100
        stop -= 1  # which the outer range has read already
    again = range(stop)
    for _ in range(2):
        for value in again:
            digest += value
    return digest, before, last


def test_loops_count_as_range_does():
    compiled = entry(loops)
    for limits in itertools.product((-4, 0, 3, 9), (-5, 0, 3, 8), (-3, -1, 1, 2, 20)):
        assert compiled(*limits) == loops(*limits)


@entry
def extremes(a, b, whole):
    return min(a, b), max(a, b), min(a, whole), max(whole, b, a), a**2, whole**2, whole**3


def test_min_max_and_squares_are_those_of_python():
    numbers = -2.5, 0.0, 4.0, math.inf, math.nan
    for given in itertools.product(numbers, numbers, (-3, 70_000)):
        np.testing.assert_array_equal(extremes(*given), uncompiled(extremes)(*given))


class Cube(Struct):
    cells: Annotated[np.ndarray, np.int16, 3]


@entry
def corner(cube, plane, row):
    square, line = cube.cells[plane], cube.cells[plane, row]
    return square.shape, square[row, 3], len(line), line[1:][1]


def test_a_part_of_a_structs_array_is_that_of_numpy():
    cube = Cube(cells=np.arange(24, dtype=np.int16).reshape(2, 3, 4))
    for place in itertools.product(range(2), range(3)):
        assert corner(cube, *place) == uncompiled(corner)(cube, *place)


def test_a_kernel_prints_and_its_error_passes_through_the_kernels_that_call_it(capsys):
    @kernel
    def half(number):
        if number % 2:
            raise ValueError("It is odd.")
        return number // 2

    @kernel
    def quarter(number):
        print("of", number)
        return half(half(number))

    compiled = entry(lambda number: quarter(number))
    assert compiled(12) == 3
    with pytest.raises(ValueError, match="It is odd"):
        compiled(6)
    assert capsys.readouterr().out == "of 12\nof 6\n"
