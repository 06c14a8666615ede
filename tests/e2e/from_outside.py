"""Programs that are built outside the checkout. scripts/test-package runs this."""

import os
import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest
from conftest import BUILD

SOURCE = Path(__file__).parents[2]
MESON = """project('outside', 'c', 'cpp', default_options: ['cpp_std=c++20'])
tern = dependency('tern')
executable('cpp', 'hello.cpp', dependencies: tern)
executable('c', 'hello.c', dependencies: tern)
"""
CMAKE = """cmake_minimum_required(VERSION 4.4)
project(outside C CXX)
set(CMAKE_C_STANDARD 23)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
find_package(PkgConfig REQUIRED)
pkg_check_modules(TERN REQUIRED IMPORTED_TARGET tern)
add_executable(cpp hello.cpp)
add_executable(c hello.c)
target_link_libraries(cpp PkgConfig::TERN)
target_link_libraries(c PkgConfig::TERN)
"""
ON_A_PORT = """#include <tern/tern.hpp>
int main() {
  tern::Eal eal({"--no-huge", "--no-pci", "--no-shconf", "-m", "128", "--vdev=net_null0"});
  const tern::RingPortPair ring;
  const tern::Context one({.link = ring.link(0)});
  const tern::Context other({.link = "ethdev:net_null0,ip=192.0.2.1/24"});
  try {
    tern::Address::parse("nowhere");
  } catch (const tern::Error&) {
    return 0;
  }
  return 1;
}
"""


def shell(command, folder, env=None):
    result = subprocess.run(command, shell=True, cwd=folder, env=os.environ | (env or {}),
                            timeout=900, text=True, capture_output=True)
    assert result.returncode == 0, (result.stdout + result.stderr)[-3000:]
    return result.stdout


def expect_hellos(folder, env=None):
    for program in ("cpp", "c"):
        assert shell(f"./{program}", folder, env).startswith("hello from 127.0.0.1:")


@pytest.fixture
def outside(scratch):
    for name in ("hello.cpp", "hello.c", "require.hpp"):
        shutil.copy(SOURCE / "apps/examples" / name, scratch)
    (scratch / "meson.build").write_text(MESON)
    (scratch / "CMakeLists.txt").write_text(CMAKE)
    return scratch


@pytest.fixture(scope="module")
def installed():
    """The environment in which an installed copy is found."""
    with tempfile.TemporaryDirectory(prefix="tern-") as folder:
        shell(f"meson install --no-rebuild --destdir {folder}", BUILD)
        pkgconfig = next(Path(folder).rglob("tern.pc")).parent
        yield {"PKG_CONFIG_PATH": str(pkgconfig), "LD_LIBRARY_PATH": str(pkgconfig.parent),
               "PREFIX": str(next(Path(folder).rglob("bin")).parent)}


def test_everything_is_installed(installed):
    names = {path.name for path in Path(installed["PREFIX"]).rglob("*")}
    assert {"libtern.so", "libtern.so.0", "libtern.a", "tern.h", "tern.hpp", "tern-perf",
            "tern-perf.1", "laptop.toml", "LICENSE", "CHANGELOG.md", "security.md",
            "libtern-fi.so"} <= names


def test_the_shared_library_exports_the_public_api_and_nothing_else(installed):
    def symbols(arguments):
        listing = shell(f"nm --defined-only --demangle {arguments}", installed["LD_LIBRARY_PATH"])
        return set(re.findall(r"^\w+ T ([^@\n]+)", listing, re.M))

    headers = "".join(path.read_text() for path in (SOURCE / "include/tern").iterdir())

    def is_public(symbol):
        name = re.match(r"(tern_\w+)$|tern::(\w+)(?:::~?(\w+|operator=))?[([]", symbol)
        return name and all(re.search(rf"\b{part}", headers) for part in name.groups() if part)

    exported = symbols("--dynamic libtern.so")
    assert len(exported) > 100
    assert not [symbol for symbol in exported if not is_public(symbol)]
    inner = re.compile(r"tern::(lcore|link|mem|messaging|transport|wire)::")
    assert not [symbol for symbol in symbols("libtern.a") - exported
                if is_public(symbol) and not inner.match(symbol) and "[clone" not in symbol]


@pytest.mark.parametrize("build", ["meson setup out && ninja -C out",
                                   "cmake -G Ninja -B out && ninja -C out"])
def test_programs_build_against_the_installed_package(installed, outside, build):
    shell(build, outside, installed)
    expect_hellos(outside / "out", installed)


@pytest.mark.parametrize("compiler, header", [("gcc -xc -std=c11", "tern.h"),
                                              ("g++ -xc++ -std=c++20", "tern.hpp")])
def test_the_headers_serve_older_standards(installed, scratch, compiler, header):
    shell(f"echo '#include <tern/{header}>' | {compiler} -pedantic-errors -fsyntax-only "
          "$(pkgconf --cflags tern) -", scratch, installed)


@pytest.mark.parametrize("package", ["tern", "tern-static"])
def test_a_program_sees_dpdks_drivers_however_it_is_linked(installed, scratch, package):
    (scratch / "port.cpp").write_text(ON_A_PORT)
    shell(f"g++ -std=c++23 port.cpp $(pkgconf --cflags --libs {package}) && ./a.out", scratch,
          installed)
    assert ("libtern" in shell("ldd a.out", scratch, installed)) == (package == "tern")


def test_the_release_archive_serves_as_a_subproject_from_git(outside):
    shell("meson dist --no-tests --allow-dirty --formats gztar", BUILD)
    with tarfile.open(next((BUILD / "meson-dist").glob("tern-*.tar.gz"))) as archive:
        archive.extractall(outside / "release")
    release = next((outside / "release").iterdir())
    shell("git init -q && git add . && git -c user.name=test -c user.email= commit -qm Release",
          release)
    (outside / "subprojects").mkdir()
    (outside / "subprojects/tern.wrap").write_text(
        f"[wrap-git]\nurl = file://{release}\nrevision = head\n"
        "[provide]\ndependency_names = tern\n")
    shell("meson setup out -Ddebug=false --wrap-mode=forcefallback && ninja -C out", outside)
    expect_hellos(outside / "out")


def test_the_deb_installs_and_runs(outside):
    if os.geteuid() != 0 or Path("/var/lib/dpkg/info/tern.list").exists():
        pytest.skip("needs root, and a machine without Tern's package")
    package = shell("scripts/package", SOURCE).strip()
    try:
        shell(f"dpkg --install {package}", outside)
        shell("gcc hello.c -o c $(pkgconf --cflags --libs tern) && "
              "g++ -std=c++23 hello.cpp -o cpp $(pkgconf --cflags --libs tern)", outside)
        expect_hellos(outside)
        assert "provider: tern" in shell("fi_info -p tern", outside)
        shell("/usr/bin/tern-perf lat --serve-link udp:127.0.0.1 --seconds 0.1 "
              "--conf /usr/share/tern/conf/laptop.toml", outside)
    finally:
        shell("dpkg --purge tern", outside)
