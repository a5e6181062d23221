"""Compiled code calls back into Python, and says plainly when numba no longer suits it."""

import ast
import gc
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import numba
import numpy as np
import pytest

import mcps_adapters
import mcps_agents
import mcps_envs
from mcps_envs.native import internals
from mcps_envs.native.compiler import entry, kernel
from mcps_envs.native.structs import Method, Struct, address_of, call_back, struct_at


class Caller(Struct):
    address: int  # a name that must stay free for fields
    narrow: Annotated[np.ndarray, np.int16, 1]
    tell: Method
    ping: Method


_CALLER = Caller._numba_type_


@kernel
def tell_one(caller, index):
    caller.tell(index, caller.narrow[index])


@entry
def tell_all(address):
    caller = struct_at(address, _CALLER)
    for index in range(len(caller.narrow)):
        tell_one(caller, index)
        caller.address += 1
    caller.ping()


def new_caller(tell, ping=lambda: None):
    return Caller(narrow=np.int16([-7, 0, 300]), tell=call_back(tell, 0, 0), ping=call_back(ping))


def test_compiled_code_calls_python_on_any_thread_and_the_field_keeps_the_function_alive():
    heard = []
    caller = new_caller(lambda *given: heard.append(given), lambda: heard.append("ping"))
    function = weakref.ref(caller.tell.func)
    gc.collect()
    tell_all(address_of(caller))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(tell_all, address_of(caller)).result()
    assert heard == [(0, -7), (1, 0), (2, 300), "ping"] * 2
    assert caller.address == 6
    del caller
    assert function() is None


@pytest.mark.parametrize("error", [KeyError("mine"), KeyboardInterrupt()])
def test_an_exception_passes_through_compiled_code_intact(error):
    def fail(index, value):
        if index == 1:
            raise error

    caller = new_caller(fail)
    with pytest.raises(type(error)) as raised:
        tell_all(address_of(caller))
    assert raised.value is error
    assert raised.traceback[-1].name == "fail"
    assert caller.address == 1


@pytest.mark.parametrize(
    "breakage",
    ["sys.modules['numba.core.compiler_lock'] = None", "del compiler.CompileResult._rebuild"],
)
def test_a_numba_without_a_private_part_gets_a_plain_message(breakage):
    program = f"import sys; from numba.core import compiler; {breakage}; import mcps_envs"
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert said.count("Traceback") == 1
    assert said.splitlines()[-1].startswith("ImportError: mcps-agents uses private parts of numba")
    assert 'pip install "numba<' in said


def test_a_newer_numba_that_fails_to_compile_gets_a_plain_message(monkeypatch):
    monkeypatch.setattr(internals, "NEWEST_TESTED", (0, 1))
    monkeypatch.delattr(numba.core.cgutils, "unpack_tuple")
    monkeypatch.delenv("MCPS_TRACEBACK", raising=False)

    @entry
    def doomed(caller):
        return caller.narrow[(0,)]

    with pytest.raises(TypeError, match=r'cannot compile doomed: .*\n.*"numba<0.2"') as raised:
        doomed(new_caller(print))
    assert raised.value.__context__ is None


def test_no_compiled_function_unpacks_into_a_tuple():
    """From Python 3.14 on, numba takes `(*a, b)` for a list."""
    found = [
        f"{path.name}:{node.lineno}"
        for package in (mcps_agents, mcps_adapters, mcps_envs)
        for path in Path(package.__file__).parent.rglob("*.py")
        for function in ast.walk(ast.parse(path.read_text("utf-8")))
        if {"kernel", "entry", "fixed_entry"}
        & set(map(ast.unparse, getattr(function, "decorator_list", ())))
        for node in ast.walk(function)
        if isinstance(node, ast.Tuple) and any(isinstance(item, ast.Starred) for item in node.elts)
    ]
    assert not found
