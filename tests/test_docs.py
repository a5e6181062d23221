"""The manual's Python runs, its commands exist, and no link in any page is broken."""

import re

import pytest

from tests import pages


def each(found):
    names = [page.relative_to(pages.ROOT).as_posix() for page in found]
    return pytest.mark.parametrize("page", found, ids=names)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.filterwarnings("error:.* has no effect without", "error:OpponentVectorEnv steps")
@each([page for page in pages.MANUAL if pages.program(page)])
def test_the_python_runs(page, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    pages.run_python(page)
    assert capfd.readouterr().out or "print(" not in pages.program(page)


@each([page for page in pages.MANUAL if pages.commands(page)])
def test_each_command_takes_the_arguments_shown(page):
    for arguments in pages.commands(page):
        pages.parse(arguments)


@each(sorted({*pages.MANUAL, *pages.ROOT.glob("*.md")}))
def test_no_merge_is_left_half_done(page):
    assert not re.findall(r"^[<=>]{7}.*", page.read_text("utf-8"), re.MULTILINE)


@each(sorted({*pages.MANUAL, *pages.ROOT.glob("*.md")}))
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)", prose(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []
