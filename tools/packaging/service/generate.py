"""Writes the man page, the shell completion or the configuration from the command's own --help."""

import argparse
import re
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).parent
# CLI11 starts a description at column 30, on the next line if the name reaches that far.
ENTRY = re.compile(r"^  (?P<usage>\S.{27,}\n {30}|\S.{0,27})(?P<help>.*)", re.MULTILINE)
SECTION = re.compile(r"^(\w[\w ]*):\n((?: .*\n)+)", re.MULTILINE)
CHOICES = re.compile(r"[a-z][\w-]*(\|[a-z][\w-]*)+")


@dataclass(frozen=True)
class Option:
    name: str
    value: str
    help: str

    @property
    def is_positional(self) -> bool:
        return not self.name.startswith("-")


@dataclass
class Command:
    name: str
    summary: str
    usage: str
    options: list[Option] = field(default_factory=list)
    commands: list["Command"] = field(default_factory=list)


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def read_command(binary: str, *names: str) -> Command:
    text = output_of(binary, *names, "--help")
    summary, usage = text.partition("\n\n")[0].split("\nUsage: ")
    command = Command(" ".join(names), summary, usage)
    for title, body in SECTION.findall(text):
        for entry in ENTRY.finditer(body):
            spellings, *rest = entry["usage"].split()
            name = spellings.split(",")[-1]
            if title == "Subcommands":
                command.commands.append(read_command(binary, name))
            else:
                value = " ".join(word for word in rest if word not in ("REQUIRED", "..."))
                command.options.append(Option(name, value, entry["help"].strip()))
    return command


def fill(template: str, **parts: str) -> str:
    return re.sub("@([a-z]+)@", lambda name: parts[name[1]], (HERE / template).read_text())


def roff(text: str) -> str:
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq")


def roff_options(options: list[Option]) -> Iterator[str]:
    for option in options:
        value = f" \\fI{roff(option.value)}\\fR" if option.value else ""
        yield f".TP\n\\fB{roff(option.name)}\\fR{value}\n{roff(option.help)}"


def man_page(top: Command, version: str, sysconfdir: str) -> str:
    shared = {option.name for option in top.options}
    lines = []
    for command in top.commands:
        lines += [f".SS {roff(command.usage)}", roff(command.summary) + "."]
        lines += roff_options([each for each in command.options if each.name not in shared])
    return fill(
        "fanwire.1.in",
        version=version,
        sysconfdir=sysconfdir,
        options="\n".join(roff_options(top.options)),
        commands="\n".join(lines),
    )


def kind_of(option: Option) -> str:
    """What the shell offers as its value."""
    value = option.name if option.is_positional else option.value
    if CHOICES.fullmatch(value):
        return "words " + value.replace("|", " ")
    kinds = {"STREAM": "stream", "FILE": "file", "SOURCE": "file"}
    return "folder" if "DIR" in value else kinds.get(value, "other")


def completion(top: Command) -> str:
    lines = []
    for command in [top, *top.commands]:
        named = [each for each in command.options if not each.is_positional]
        places = [kind_of(each) for each in command.options if each.is_positional]
        if command is top:
            places = ["words " + " ".join(each.name for each in top.commands)]
        lines += [
            f"    '{command.name}')",
            f"      options='{' '.join(each.name for each in named)}'",
            "      places=(%s)" % " ".join(f"'{kind}'" for kind in places),
            "      values=(%s)"
            % " ".join(f"[{each.name}]='{kind_of(each)}'" for each in named if each.value),
            "      ;;",
        ]
    return fill("completion.bash.in", commands="\n".join(lines))


def configuration(top: Command) -> str:
    serve = next(command for command in top.commands if command.name == "serve")
    paragraphs = []
    for option in serve.options:
        if option.is_positional or option.name in ("--help", "--config", "--dir"):
            continue
        value = f'"{option.value}"' if option.value else "true"
        comment = textwrap.fill(option.help, 100, initial_indent="# ", subsequent_indent="# ")
        paragraphs.append(f"{comment}\n#{option.name.removeprefix('--')} = {value}")
    return fill("fanwire.toml.in", options="\n\n".join(paragraphs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["man", "completion", "configuration"])
    parser.add_argument("binary")
    parser.add_argument("--sysconfdir", default="/etc")
    arguments = parser.parse_args()
    top = read_command(arguments.binary)
    if arguments.what == "man":
        version = output_of(arguments.binary, "--version").strip()
        sys.stdout.write(man_page(top, version, arguments.sysconfdir))
    else:
        sys.stdout.write(completion(top) if arguments.what == "completion" else configuration(top))


if __name__ == "__main__":
    main()
