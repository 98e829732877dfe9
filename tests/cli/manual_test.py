"""The manual keeps up with the product: its links lead somewhere, and it names every option."""

import re

from harness import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_within_the_project_leads_somewhere():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_every_option_is_in_the_manual(fanwire):
    def options(text):
        return set(re.findall(r"--[a-z][a-z0-9-]*", text))

    commands = re.findall(r"^  (\w+) ", fanwire.run("--help").out.decode(), re.MULTILINE)
    offered = options("".join(fanwire.run(name, "--help").out.decode() for name in commands))
    assert "--keys-from" in offered
    assert offered - options("".join(page.read_text() for page in PAGES)) == set()
