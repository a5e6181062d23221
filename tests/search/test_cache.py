"""Machine code is compiled once, and is never stale."""

import os
import subprocess
import sys

import numba

from mcps_adapters.frame import Frame, new_frame

PRELUDE = """
import logging, sys
logging.basicConfig(stream=sys.stdout, format="%(message)s")
logging.getLogger("mcps_envs.compile").setLevel(logging.INFO)
"""
ONE_STEP = """
import mcps_envs
env = mcps_envs.make("hex", board_size=3)
env.reset()
env.step(4)
print(env.last()[0]["action_mask"].sum())
"""
PICK_ONE = """
import gymnasium, numpy as np, mcps_agents, mcps_envs, prizes

def legal_moves(state, mask):
    mask[:] = 1

def play(state, action):
    assert action < 3
    state.rewards[0] = prizes.prize(action)
    state.player = mcps_envs.GAME_OVER

class Pick(mcps_envs.GameEnv):
    name = "pick"

rules, planes = mcps_envs.Rules(legal_moves=legal_moves, play=play), gymnasium.spaces.Box(0, 1)
env = Pick(rules, mcps_envs.new_state(1), 3, planes, {})
env.reset()
print(mcps_agents.MCPSAgent(playouts=20).act(env))
"""


def start(code, cwd=None, **variables):
    return subprocess.Popen(
        [sys.executable, "-B", "-c", PRELUDE + code],
        env=os.environ | {name: str(value) for name, value in variables.items()},
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def lines(process):
    output = process.communicate()[0]
    assert process.returncode == 0, output
    return output.splitlines()


def test_importing_compiles_nothing_and_prints_nothing(tmp_path):
    assert (
        lines(start("import mcps_agents, mcps_adapters, mcps_envs", NUMBA_CACHE_DIR=tmp_path)) == []
    )


def test_three_processes_share_an_empty_cache_and_a_later_one_compiles_nothing(tmp_path):
    outputs = [lines(p) for p in [start(ONE_STEP, NUMBA_CACHE_DIR=tmp_path) for _ in range(3)]]
    assert all(output[-1] == "8" for output in outputs)
    assert any("Compiling advance" in output for output in outputs)
    assert lines(start(ONE_STEP, NUMBA_CACHE_DIR=tmp_path)) == ["8"]

    for file in tmp_path.rglob("*.nbc"):
        file.write_bytes(file.read_bytes()[:-100])
    notice, *rest = lines(start(ONE_STEP, NUMBA_CACHE_DIR=tmp_path))
    assert notice.startswith("Compiling for this machine") and notice not in rest
    assert rest[::2] == ["Compiling advance", "8"]


def test_after_the_compile_command_a_match_compiles_nothing():
    command = "from mcps_agents.cli import main; main('{}'.split())"
    assert "Compiled nogo" in lines(start(command.format("compile nogo --vector")))
    match = "match nogo:board_size=4 strong:playouts=300 level5 --games 2 --workers 0"
    vector = "import mcps_agents as m; m.OpponentVectorEnv('nogo', 3, opponent='level1').reset();"
    assert "Compiling" not in "".join(lines(start(vector + command.format(match))))


def test_every_public_name_can_be_imported():
    code = "from mcps_agents import *; import mcps_agents as m; print(m.self_play is self_play)"
    assert lines(start(code)) == ["True"]


def test_it_runs_with_nowhere_to_write(tmp_path):
    (tmp_path / "file").touch()  # not even root can make a folder below a file
    assert lines(start(ONE_STEP, NUMBA_CACHE_DIR=tmp_path / "file"))[-1] == "8"


def test_a_second_search_compiles_nothing():
    code = ONE_STEP + "import mcps_agents\nmcps_agents.MCPSAgent().search(env)"
    lines(start(code))
    assert lines(start(code)) == ["8"]


def test_an_edit_in_another_file_takes_effect(tmp_path):
    """One kind of edit goes through a whole search, and the others through an entry each."""
    modules = {
        "prizes": "@numba.njit\ndef prize(action):\n    return action == {}",
        "table": "import numpy\nTABLE = numpy.eye(3)[{}]\nprize = numba.njit(lambda a: TABLE[a])",
        "stub": "def prize(a): ...\nnumba.extending.overload(prize)(lambda a: lambda a: a == {})",
    }
    others = """
import table, stub
from mcps_envs.native.compiler import checked, entry
for prize in checked(lambda a: table.prize(a)), checked(lambda a: stub.prize(a)):
    print("Best:", max(range(3), key=entry(lambda a: prize(a))))
"""
    for best in (1, 2):
        for name, code in modules.items():
            (tmp_path / f"{name}.py").write_text("import numba.extending\n" + code.format(best))
        printed = lines(start(PICK_ONE + others, cwd=tmp_path))
        answers = [line for line in printed if not line.startswith("Compiling")]
        assert answers == [str(best), f"Best: {best}", f"Best: {best}"]


def test_compiling_is_not_charged_to_a_time_budget(tmp_path):
    (tmp_path / "prizes.py").write_text(
        f"import numba\nprize = numba.njit(lambda a: a % {tmp_path.stat().st_mtime_ns})"
    )
    code = PICK_ONE.replace(
        "(playouts=20).act(env)", "(seconds=0.02, clock='cpu').search(env).playouts"
    )
    output = lines(start(code, cwd=tmp_path))
    assert "Compiling playout" in output
    assert int(output[-1]) > 100


def test_an_entry_that_python_and_compiled_code_both_call_is_cached_for_each():
    field = Frame._numba_type_.fields["returns"][1]
    assert str((field,)) != str((numba.typeof(new_frame(2, 1, None).returns),))


def test_code_whose_module_is_gone_compiles_again(tmp_path):
    code = """
import numpy as np
from mcps_envs.native.compiler import checked, entry
space = {"__name__": "gone", "np": np}
exec("def total(count): return np.arange(count).sum()", space)
total = checked(space["total"])
print(entry(lambda count: total(count))(3))
"""
    assert [lines(start(code, NUMBA_CACHE_DIR=tmp_path))[-1] for _ in range(2)] == ["3", "3"]


def test_entries_that_went_unused_for_a_month_are_dropped_and_used_ones_stay(tmp_path):
    lines(start(ONE_STEP, NUMBA_CACHE_DIR=tmp_path))
    used, unused = list(tmp_path.rglob("*.nbc")), tmp_path / "mcps-agents" / "old.nbc"
    unused.touch()
    for file in [*used, unused]:
        os.utime(file, (0, 0))
    code = "\nfrom mcps_envs.native.compiler import entry\nentry(lambda: 1)()"
    lines(start(ONE_STEP + code, NUMBA_CACHE_DIR=tmp_path))
    assert all(file.exists() for file in used) and not unused.exists()
