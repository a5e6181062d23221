"""A league's file: a zip archive of one JSON document and the checkpoints. See docs/formats.md.

It holds no pickle. Nor can it name a module, a command or another file for us to load.
"""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta

from mcps_agents.agents.registry import AGENTS, make_agent
from mcps_agents.models.checkpoints.network import FORMATS, Source, check_size
from mcps_agents.players.checkpoint import Checkpoint, replace_file
from mcps_agents.players.named import Player, named_object
from mcps_agents.rl.members import Member
from mcps_envs import checks

VERSION = 1
_DOCUMENT = "league.json"
_Share = Annotated[float, Meta(ge=0, le=1)]


class Contents(NamedTuple):
    prioritize: float
    promote_at: float
    window: int
    rung: str | None
    members: list[Member]
    waiting: list[Member]


class _Checkpoint(msgspec.Struct):
    file: str
    beside: dict[str, str]  # the name by which an ONNX model knows its weights -> their file
    temperature: float


class _Member(msgspec.Struct):
    name: str
    weight: float
    games: Annotated[int, Meta(ge=0)]
    points: Annotated[float, Meta(ge=0)]
    recent_score: _Share
    agent: str | None = None
    checkpoint: _Checkpoint | None = None


class _Header(msgspec.Struct):
    format: Literal["mcps-league"]
    version: Annotated[int, Meta(ge=1)]


class _Document(_Header):
    prioritize: Annotated[float, Meta(ge=0, le=100)]
    promote_at: _Share
    window: Annotated[int, Meta(ge=1, le=10**9)]
    rung: str | None
    members: list[_Member]
    waiting: list[_Member]


def write(path: Path, league: Contents) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"Cannot write {path}: it is a folder, or its folder does not exist.")
    if path.is_file() and path.stat().st_size and not _is_league(path):
        raise ValueError(f"The league would overwrite {path}, which is no league.")
    files: dict[str, bytes] = {}
    members, waiting = ([_stored(m, files) for m in each] for each in league[-2:])
    document = _Document("mcps-league", VERSION, *league[:-2], members, waiting)
    files[_DOCUMENT] = msgspec.json.format(msgspec.json.encode(document))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    replace_file(path, file.getvalue())


def read(path: Path, players: Mapping[str, Player], trusted: bool) -> Contents:
    if not path.is_file():
        raise FileNotFoundError(f"There is no league at {path}.")
    try:
        with zipfile.ZipFile(path) as archive:
            text = _extract(archive, _DOCUMENT)
            if (version := msgspec.json.decode(text, type=_Header).version) <= VERSION:
                document = msgspec.json.decode(text, type=_Document)
                stored = [*document.members, *document.waiting]
                sources = [_source(archive, each.checkpoint) for each in stored]
                _check(document)
    except Exception as error:  # a damaged archive can raise almost anything
        raise ValueError(f"{path} is damaged, or is no league: {error}") from error
    if version > VERSION:
        raise ValueError(f"{path} has format {version}: update mcps-agents.")
    for name in players:
        checks.one_of("member", name, [each.name for each in stored])
    held = {each.name for each in stored if each.checkpoint or _is_plain_text(each.agent)}
    if missing := [each.name for each in stored if each.name not in {*held, *players}]:
        wanted = ", ".join(f"{name!r}: ..." for name in missing)
        raise ValueError(
            f"{path} holds only the results of some members. Pass players={{{wanted}}}."
        )
    members = []
    for each, source in zip(stored, sources, strict=True):
        player = players[each.name] if each.name in players else _player(each, source, trusted)
        members.append(member := Member(each.name, player, each.weight, document.window))
        member.games, member.points = each.games, each.points
        member.recent_score = each.recent_score
    options = document.prioritize, document.promote_at, document.window
    count = len(document.members)
    return Contents(*options, document.rung, members[:count], members[count:])


def _is_league(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return _DOCUMENT in archive.namelist()


def _is_plain_text(player: object) -> bool:
    """Whether it is the text of one of our agents, with no option that names a file."""
    if not (isinstance(player, str) and player.partition(":")[0].strip().lower() in AGENTS):
        return False
    options = named_object(player)[1]
    return not (options.get("weights") or options.get("evaluator"))


def _stored(member: Member, files: dict[str, bytes]) -> _Member:
    """Describe a member, and add the files of its checkpoint."""
    player = member.player
    stored = _Member(member.name, member.weight, member.games, member.points, member.recent_score)
    if type(player) is Checkpoint:
        source = player.source
        file = f"checkpoints/{source.digest[:16]}{source.suffix}"
        beside = dict.fromkeys(source.beside, f"{file}.data")
        files |= {file: source.content} | {beside[name]: source.beside[name] for name in beside}
        stored.checkpoint = _Checkpoint(file, beside, player.temperature)
    elif _is_plain_text(player):
        stored.agent = str(player)
    return stored


def _extract(archive: zipfile.ZipFile, name: str) -> bytes:
    check_size(archive.getinfo(name).file_size)
    return archive.read(name)


def _source(archive: zipfile.ZipFile, stored: _Checkpoint | None) -> Source | None:
    if stored is None:
        return None
    suffix = checks.one_of("format", Path(stored.file).suffix, FORMATS)
    beside = {name: _extract(archive, file) for name, file in stored.beside.items()}
    return Source(suffix, _extract(archive, stored.file), beside)


def _check(document: _Document) -> None:
    if len({each.name for each in document.members}) < len(document.members):
        raise ValueError("two members have the same name")
    if any(each.points > each.games for each in (*document.members, *document.waiting)):
        raise ValueError("a member has more points than games")


def _player(stored: _Member, source: Source | None, trusted: bool) -> Player:
    if stored.checkpoint and source:
        return Checkpoint(source, temperature=stored.checkpoint.temperature, trusted=trusted)
    make_agent(str(stored.agent))  # which raises for an option that it does not have
    return str(stored.agent)
