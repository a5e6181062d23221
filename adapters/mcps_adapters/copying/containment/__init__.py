"""Keeping the steps of an env's copies from changing anything outside those copies.

A copy has attributes of its own, but its `step` may also change a global, write a file or print.
Each such side effect is given to the copy alone, dropped, or refused with a `CopyError`. Begin with
`surroundings.py`: a search holds one `Surroundings`, and runs all code of a copy through it.

Once for each kind of env, we find out which variables its steps change:

    variables.py     reads and sets a global, a class attribute or a closure cell
    reach.py         finds the variables that the env's code can reach, with bytecode.py
    libraries.py     adds those of other packages whose functions a trial has run
    trial.py         plays in a throw-away process (see `isolation`) to see which do change
    footprint.py     keeps the answer

During each search:

    surroundings.py  gives those variables the values of the copy in play
    threads.py       refuses the search if another thread may write to them meanwhile
    undoing.py       puts back any other variable that a step has changed after all
    patching.py      replaces functions such as `open` with those in stand_ins.py
    effects.py       tells a copy's calls from all others, and records what copies have done
    memory_files.py  holds the files that a copy writes

When an env is copied, sinks.py replaces its open files and loggers, and databases.py its SQLite
connections.
"""
