"""The packaged service, its configuration, the man page and the shell completion."""

import os
import re
import signal
import socket
import tomllib

import pytest

from harness import PATIENCE_S
from machine import as_user

UNIT = "/lib/systemd/system/fanwire.service"
CONFIGURATION = "/etc/fanwire/fanwire.toml"


def settings_of(machine, name):
    return re.findall(f"^{name}=(.*)$", machine.path(UNIT).read_text(), re.M)


def test_systemd_accepts_the_unit_and_rates_it_as_hardened(debian):
    assert debian.run("systemd-analyze", "verify", UNIT) == ""
    debian.run("systemd-analyze", "security", "--offline=true", "--threshold=20", UNIT)
    drop_in = "/etc/systemd/system/fanwire.service.d/dpdk.conf"
    debian.run("install", "-D", "-m0644", "/usr/share/fanwire/dpdk.conf", drop_in)
    debian.run("sed", "-Ei", r"s/^#(\w+=)/\1/", drop_in)
    assert debian.run("systemd-analyze", "verify", UNIT) == ""
    debian.run("rm", drop_in)


def allowed_system_calls(machine):
    listing = machine.run("systemd-analyze", "syscall-filter")
    groups = dict(re.findall(r"^(@\S+)\n((?: +.*\n)+)", listing, re.M))

    def expand(name):
        members = re.findall(r"^ +([@\w-]+)$", groups.get(name, ""), re.M)
        return {name}.union(*map(expand, members))

    allowed = expand("@default")
    for rule in settings_of(machine, "SystemCallFilter"):
        names = set().union(*map(expand, rule.lstrip("~").split()))
        allowed = allowed - names if rule.startswith("~") else allowed | names
    return allowed


@pytest.fixture
def service(debian, installed):
    """Does what the unit tells systemd to, under strace, and returns once it is ready."""
    user, group, mode, umask, folder, command, kind = (
        settings_of(debian, name)[0]
        for name in "User Group StateDirectoryMode UMask StateDirectory ExecStart Type".split()
    )
    assert kind == "notify"
    debian.run("install", "-d", "-o", user, "-g", group, "-m", mode, f"/var/lib/{folder}")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")
        manager.settimeout(PATIENCE_S)
        address = "@" + manager.getsockname()[1:].decode()
        installed.launcher = [*debian.enter, *as_user(user), "strace", "-f", "-c", "-I", "never"]
        process = installed.start(*command.split(), umask=int(umask, 8),
                                  env={"PATH": os.environ["PATH"], "NOTIFY_SOCKET": address})
        assert b"READY=1" in manager.recv(4096).split(b"\n")
        yield process


def test_the_group_may_attach_but_not_write_and_others_may_do_neither(debian, service):
    debian.run("useradd", "--user-group", "--groups", "fanwire", "fanwire-member")
    debian.run("useradd", "--user-group", "fanwire-outsider")
    command = ["fanwire", "--dir", "/var/lib/fanwire"]
    sub = [*command, "sub", "main", "--until", "end", "--format", "tsv"]
    python = ["/usr/bin/python3", "-Ic",
              "import fanwire; print(fanwire.read('main', dir='/var/lib/fanwire')[0].payload)"]

    debian.run_as("fanwire-member", *command, "pub", "main", input="K\tfor the group\n")
    assert "for the group" in debian.run_as("fanwire-member", *sub, "--cursor", "mine")
    assert debian.run_as("fanwire-member", *sub, "--cursor", "mine") == ""
    assert "for the group" in debian.run_as("fanwire-member", *python)
    debian.run_as("fanwire-member", *command, "stat", "main")
    writable = debian.run_as("fanwire-member", "find", "/var/lib/fanwire", "-writable", "-printf",
                             "%P\n")
    assert sorted(writable.split()) == ["main/control", "main/cursors", "main/cursors/mine"]

    for refused in sub, python, [*command, "pub", "main"], [*command, "stat", "main"]:
        answer = debian.run_as("fanwire-outsider", *refused, input="K\tv\n", status=1)
        assert "Permission denied" in answer

    os.killpg(service.popen.pid, signal.SIGTERM)
    used = set(re.findall(r"^ *[\d.]+ +[\d.]+ +\d+ +\d+ +\d* *(\w+)$", service.wait().err, re.M))
    assert "recvmsg" in used
    assert used - allowed_system_calls(debian) == {"total"}
    assert "for the group" in debian.run_as("fanwire-member", *sub)


@pytest.fixture(scope="module")
def options(debian):
    """Of each command, read from its help in another way than the generator's."""
    names = re.findall(r"^  (\w+)", debian.run("fanwire", "--help").split("Subcommands:")[1], re.M)
    assert {"serve", "sub", "demo"} <= set(names)
    option = re.compile(r"^  (?:-\w,)?(--[\w-]+)", re.M)
    return {name: set(option.findall(debian.run("fanwire", name, "--help"))) for name in names}


def test_the_configuration_shows_every_option_of_serve(debian, options):
    head = debian.path(CONFIGURATION).read_text().split("\n[stream.")[0]
    shown = tomllib.loads(re.sub(r"^#(?=\w)", "", head, flags=re.M))
    assert {f"--{name}" for name in shown} == options["serve"] - {"--help", "--config", "--dir"}


def test_the_man_page_has_every_commands_options(debian, options):
    page = debian.run("man", "--warnings", "--local-file", "/usr/share/man/man1/fanwire.1.gz",
                      env={"MANWIDTH": "200", "LC_ALL": "C"})
    assert "troff:" not in page and "Only this key, and keyless messages" in page
    sections = dict(re.findall(r"^   fanwire (\w+).*\n((?:\n| {7}.*\n)+)", page, re.M))
    assert {
        name: set(re.findall(r"^ {7}(--[\w-]+)", text, re.M)) | {"--help", "--dir"}
        for name, text in sections.items()
    } == options


def test_bash_completes_commands_options_choices_streams_and_files(debian, options, tmp_path):
    (tmp_path / "ticks").mkdir()
    (tmp_path / "ticks" / "stream").touch()

    def complete(line):
        script = r"""
            source /usr/share/bash-completion/bash_completion
            __load_completion fanwire
            COMP_LINE=$1 COMP_POINT=${#1}
            read -ra COMP_WORDS <<<"${1//=/ = }"
            [[ $1 == *' ' ]] && COMP_WORDS+=('')
            COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
            _fanwire 2>/dev/null
            echo "${COMPREPLY[@]}"
        """
        return set(debian.run("bash", "-c", script, "-", f"fanwire {line}").split())

    assert complete("") == set(options)
    assert {name: complete(f"{name} --") for name in options} == options
    assert complete("sub s --format ") == {"text", "tsv", "jsonl", "binaryfile"}
    assert complete("sub s --format=t") == {"text", "tsv"}
    assert complete(f"--dir {tmp_path} sub --key K t") == {"ticks"}
    assert complete(f"import s {tmp_path}/ticks/") == {f"{tmp_path}/ticks/stream"}
