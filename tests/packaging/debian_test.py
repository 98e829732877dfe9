"""The Debian packages, installed."""

import re

from examples import TOPS, check_examples
from harness import ROOT, data_file
from machine import Machine, run

EXAMPLES = "/usr/share/doc/fanwire/examples"


def test_the_packages_have_the_projects_version_and_build_dependencies(debs, installed):
    version = installed.run("--version").out.decode().split()[1]
    assert [deb.name for deb in debs] == [
        f"{name}_{version}_amd64.deb"
        for name in ("fanwire", "libfanwire-c0", "libfanwire-dev", "python3-fanwire")
    ]
    lines = (ROOT / "tools" / "packages.txt").read_text().splitlines()
    needed = {line for line in lines if line.endswith("-dev")}
    assert needed <= set(re.findall(r"^ ([\w.+-]+)", (ROOT / "debian/control").read_text(), re.M))
    assert ["librte" in run("dpkg-deb", "--field", deb, "Depends") for deb in debs] == [
        True, False, False, False
    ]


def test_the_demo_runs_on_the_dpdk_drivers_that_the_package_depends_on(debs, tmp_path):
    with Machine(tmp_path) as machine:
        machine.run("dpkg", "--install", "--no-triggers", debs[0])
        depends = run("dpkg-deb", "--field", debs[0], "Depends")
        wanted = set(re.findall(r"librte-[\w-]+", depends))
        pairs = run("dpkg-query", "--show", "--showformat=${Package} ${Depends}\n", "librte-*")
        needs = {line.split()[0]: re.findall(r"librte-[\w-]+", line) for line in pairs.splitlines()}
        for _ in needs:
            wanted |= {other for package in wanted for other in needs[package]}
        others = run("dpkg", "--listfiles", *(set(needs) - wanted)).splitlines()
        machine.run("rm", *(file for file in others if re.search(r"\.so\b", file)))
        assert "check    ok" in machine.run("fanwire", "demo", data_file(TOPS))

        machine.run("dpkg", "--purge", "--no-triggers", "fanwire")
        assert not machine.path("/etc/fanwire").exists()


def test_the_examples_build_with_cmake_and_run_without_dpdk(debian, installed, tmp_path):
    build = tmp_path / "build"
    debian.run("cmake", "-S", EXAMPLES, "-B", build, "-G", "Ninja")
    debian.run("ninja", "-C", build, "feed_handler", "epoll_consumer", "top_of_book")
    for name in "feed_handler", "epoll_consumer", "top_of_book":
        assert "librte" not in debian.run("ldd", build / name)
    backtest = ["/usr/bin/python3", f"{EXAMPLES}/backtest.py"]
    check_examples(
        installed, lambda name: debian.enter + (backtest if name == "backtest" else [build / name]))


def test_pkg_config_and_cmake_serve_every_installed_header_and_dpdk(debian, tmp_path):
    drivers = debian.path("/usr/include/fanwire/drivers")
    headers = [f"fanwire/{file.name}" for file in drivers.parent.glob("*.h*")]
    headers += [file.relative_to(drivers) for file in drivers.glob("*/*.hpp")]
    source, program = tmp_path / "all.cpp", tmp_path / "all"
    source.write_text("".join(f"#include <{header}>\n" for header in headers) + """
        int main() { return fanwire::port::open_network({.nic = "net_ring0"}) ? 0 : 1; }""")
    flags = debian.run("pkg-config", "--cflags", "--libs", "fanwire-dpdk").split()
    debian.run("c++", "-std=c++20", source, "-o", program, *flags)
    debian.run(program)

    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.18)
        project(user CXX)
        find_package(fanwire REQUIRED COMPONENTS dpdk)
        add_executable(user all.cpp)
        target_link_libraries(user fanwire::dpdk)
    """)
    debian.run("cmake", "-S", tmp_path, "-B", tmp_path / "build", "-G", "Ninja")
    debian.run("ninja", "-C", tmp_path / "build")
    debian.run(tmp_path / "build/user")


def test_the_c_library_is_versioned_and_exports_what_its_header_declares(debian, tmp_path):
    libdir = debian.run("pkg-config", "--variable=libdir", "fanwire-c").strip()
    listed = debian.run("nm", "--dynamic", "--defined-only", "-j", f"{libdir}/libfanwire-c.so")
    include = debian.path("/usr/include/fanwire")
    header = (include / "fanwire.h").read_text() + (include / "inline.h").read_text()
    declared = re.findall(r"^(?!static|typedef)\w[\w *]* (fanwire_\w+)\(", header, re.M)
    assert set(listed.split()) == {"FANWIRE_0"} | {f"{name}@@FANWIRE_0" for name in declared}

    flags = debian.run("pkg-config", "--cflags", "--libs", "fanwire-c").split()
    source = (ROOT / "docs" / "c.md").read_text().split("```c\n")[1].split("```")[0]
    debian.run("cc", "-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror",
               "-include", "fanwire/inline.h", "-xc", "-", "-o", tmp_path / "print", *flags,
               input=source)
    assert "libfanwire-c.so.0 => /" in debian.run("ldd", tmp_path / "print")
    streams = {"FANWIRE_DIR": str(tmp_path)}
    debian.run("/usr/bin/python3", "-Ic", "import fanwire; fanwire.Engine().open('ticks')"
               ".publish_many([('AAPL', 'yes'), ('IBM', 'no')])", env=streams)
    assert debian.run(tmp_path / "print", env=streams) == "yes\n"
