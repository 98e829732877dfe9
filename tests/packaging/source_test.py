"""From a clone: the demo, `meson install`, and use as a subproject."""

import shutil

from examples import TOPS, check_examples
from harness import BINARY, data_file
from machine import Machine, run

# Takes the library's objects from the build that runs this test, and compiles all else.
COMPILER = """#!/bin/sh
for word; do
  case $before in
    -o) object=$word ;;
    -MF) dependencies=$word ;;
  esac
  before=$word
done
case $object in
  */base_error.cpp.o | */boundary.cpp.o) ;;
  subprojects/fanwire/*.o)
    echo "$object:" >"$dependencies"
    exec cp "$FANWIRE_BUILD/${object#subprojects/fanwire/}" "$object" ;;
esac
exec c++ "$@"
"""


def test_a_clone_runs_the_demo_and_the_examples_and_installs(clone, tmp_path):
    assert "check    ok" in run(clone / "tools/quickstart", data_file(TOPS))
    build = clone / "build"
    run("ninja", "-C", build)
    with Machine(tmp_path) as machine:
        install = ["meson", "install", "-C", build, "--no-rebuild"]
        machine.run(*install)
        configuration = machine.path("/usr/local/etc/fanwire/fanwire.toml")
        assert "[stream.main]" in configuration.read_text()
        configuration.write_text("edited")
        machine.run(*install)
        assert configuration.read_text() == "edited"

        machine.run("ldconfig")
        machine.run("systemd-sysusers")
        machine.run("id", "fanwire")
        assert machine.run("systemd-analyze", "verify", "fanwire.service") == ""
        assert machine.run("man", "-w", "fanwire").startswith("/usr/local/")
        assert machine.path("/usr/local/share/bash-completion/completions/fanwire").exists()
        machine.run("pkg-config", "--exists", "fanwire-c", "fanwire-dpdk")

        def launcher_of(name):
            if name == "backtest":
                return [*machine.enter, "/usr/bin/python3", clone / "tools/examples/backtest.py"]
            return [*machine.enter, build / "tools/examples" / f"example-{name}"]

        commands = machine.commands(tmp_path)
        try:
            check_examples(commands, launcher_of)
        finally:
            commands.close()


def test_a_subproject_serves_c_and_cpp_without_dpdk(git_url, without_dpdk, clone, tmp_path):
    (tmp_path / "subprojects").mkdir()
    (tmp_path / "subprojects/fanwire.wrap").write_text(
        f"[wrap-git]\nurl = {git_url}\nrevision = HEAD\n"
        "[provide]\ndependency_names = fanwire, fanwire-c, fanwire-feed\n")
    for name in "publish.cpp", "epoll_consumer.c", "feed_handler.cpp":
        shutil.copy(clone / "tools/examples" / name, tmp_path)
    (tmp_path / "meson.build").write_text("""
        project('user', 'c', 'cpp', default_options: 'cpp_std=c++20')
        executable('publish', 'publish.cpp', dependencies: dependency('fanwire'))
        executable('handler', 'feed_handler.cpp', dependencies: dependency('fanwire-feed'))
        executable('consumer', 'epoll_consumer.c', dependencies: dependency('fanwire-c'))
    """)
    compiler = tmp_path / "c++"
    compiler.write_text(COMPILER)
    compiler.chmod(0o755)
    environment = without_dpdk | {"CXX": str(compiler), "FANWIRE_BUILD": str(BINARY.parents[2]),
                                  "FANWIRE_DIR": str(tmp_path / "streams")}
    for command in (["meson", "setup", "--buildtype=plain", "build"], ["ninja", "-C", "build"],
                    ["build/publish"], ["meson", "install", "-C", "build", "--destdir=root"]):
        run(*command, cwd=tmp_path, env=environment)
    assert "bid 227.15" in run(BINARY, "sub", "ticks", "--until", "end", env=environment)
    refusal = run(tmp_path / "build/consumer", "absent", "K", env=environment, status=1)
    assert "no stream 'absent'" in refusal
    installed = [file.name for file in tmp_path.glob("build/root/**/*") if not file.is_dir()]
    assert installed and all(name.startswith("libfanwire-c.so") for name in installed)
