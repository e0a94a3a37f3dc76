import os
import shutil
import stat
import subprocess
import sys
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import buffon
from buffon.compiler.backend import cache, machine

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX file modes")
KEY = cache.key_for("a graph")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BUFFON_CACHE_DIR", str(tmp_path / "code"))
    return tmp_path / "code"


@pytest.fixture
def lowerings(folder, monkeypatch):
    """Runs a function as a new process would, and gives the number of graphs that it had to lower."""
    lower, calls = machine.lower, []
    monkeypatch.setattr(machine, "lower", lambda *args: calls.append(args) or lower(*args))

    def run(scale=2.0):
        calls.clear()
        monkeypatch.setattr(machine, "_cache", OrderedDict())
        function = buffon.compile(lambda x: scale * np.exp(x), 0.0, compile=True, threads=1)
        np.testing.assert_allclose(function([0.0, 1.0]), [scale, scale * np.e])
        return len(calls)

    return run


def test_a_hit_skips_lowering_and_takes_new_data(lowerings):
    assert [lowerings(), lowerings(), lowerings(scale=3.0)] == [1, 0, 0]


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:100] + bytes([b[100] ^ 1]) + b[101:]],
    ids=["empty", "truncated", "flipped bit"],
)
def test_a_damaged_entry_is_replaced(folder, lowerings, damage):
    lowerings()
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert [lowerings(), lowerings()] == [1, 0]


def test_an_entry_under_another_name_is_a_miss(folder):
    cache.write(KEY, b"code")
    (path,) = folder.iterdir()
    other = cache.key_for("another graph")
    path.rename(path.with_stem(other))
    assert cache.read(other) is None


def test_another_back_end_or_processor_is_a_miss(lowerings, monkeypatch):
    lowerings()
    monkeypatch.setattr(cache, "_BACK_END", b"edited")
    assert lowerings() == 1
    monkeypatch.setattr(machine.llvm, "get_host_cpu_name", lambda: "")
    assert lowerings() == 1


def test_the_digest_follows_an_edit_of_the_back_end(tmp_path):
    copy = shutil.copytree(Path(cache.__file__).parents[1], tmp_path / "compiler")
    before = cache.source_digest(copy)
    with (copy / "backend" / "elementary" / "exponential.py").open("a") as file:
        file.write("\n")
    assert cache.source_digest(copy) != before


def test_an_empty_setting_turns_it_off(lowerings, monkeypatch):
    monkeypatch.setenv("BUFFON_CACHE_DIR", "")
    assert cache.folder() is None
    assert [lowerings(), lowerings()] == [1, 1]


@posix
def test_the_default_place_is_the_users_cache(tmp_path, monkeypatch):
    monkeypatch.delenv("BUFFON_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache.folder() == tmp_path / "buffon"


@posix
def test_it_is_private(folder):
    cache.write(KEY, b"code")
    (path,) = folder.iterdir()
    assert [stat.S_IMODE(p.stat().st_mode) for p in (folder, path)] == [0o700, 0o600]
    assert cache.read(KEY) == b"code"
    path.chmod(0o666)
    assert cache.read(KEY) is None


@posix
def test_a_folder_that_others_can_write_is_not_used(folder):
    cache.write(KEY, b"code")
    folder.chmod(0o777)
    cache.write(cache.key_for("more"), b"code")
    assert cache.read(KEY) is None
    assert len(list(folder.iterdir())) == 1


@posix
def test_another_users_folder_is_not_used(folder, monkeypatch):
    cache.write(KEY, b"code")
    monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    assert cache.read(KEY) is None


def test_a_place_that_cannot_be_written_is_harmless(folder, lowerings):
    folder.write_text("a file, where a folder should be")
    assert [lowerings(), lowerings()] == [1, 1]


def test_a_failed_write_leaves_nothing(folder, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "replace", full)
    cache.write(KEY, b"code")
    assert not list(folder.iterdir())


def test_size_is_bounded_and_other_files_are_left_alone(folder, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 2**19)
    folder.mkdir(0o700)
    (folder / "0 notes.txt").write_text("mine")
    for k in range(200):
        cache.write(key := cache.key_for(k), bytes(10_000))
        assert cache.read(key)
    assert 2**17 < sum(path.stat().st_size for path in folder.iterdir()) <= 2**19
    assert (folder / "0 notes.txt").read_text() == "mine"


def test_readers_never_see_half_a_write(folder):
    entries = [bytes([k]) * 100_000 for k in range(4)]
    cache.write(KEY, entries[0])

    def use(k):
        cache.write(KEY, entries[k % 4])
        return cache.read(KEY)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(use, range(40))) <= set(entries)


def test_another_process_loads_the_code(folder):
    script = (
        "import buffon, sys; from buffon.compiler.backend import machine\n"
        "if sys.argv[1] == 'hit': machine.lower = None\n"
        "print(buffon.integrate(lambda x: x * x, (0, 1), n=5000, rng=1, compile=True).value)"
    )
    miss, hit = (subprocess.check_output([sys.executable, "-c", script, kind]) for kind in ("miss", "hit"))
    assert miss == hit
    assert float(hit) == pytest.approx(1 / 3, abs=0.02)
