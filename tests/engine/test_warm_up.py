import subprocess
import sys

from met_gui.features import warm_up
from met_gui.jit.cache import has_kernels


def test_compiling_a_feature_leaves_it_on_disk():
    for _, compile_feature in warm_up.KERNELS.values():
        compile_feature()
    assert warm_up.uncompiled() == []
    assert warm_up.BackgroundCompiler().is_ready("space")


def test_a_background_compiler_ends_with_its_parent(tmp_path, monkeypatch):
    monkeypatch.setenv("MET_CACHE_DIR", str(tmp_path))
    process = warm_up.compile_apart(["space"])
    process.stdin.close()
    assert process.wait(30) == 1


def test_a_change_to_a_callee_in_another_file_moves_the_cache():
    script = (
        "from met_gui.jit import cache as c; real = c._source\n"
        "modules = 'met_gui.engine.loop', 'met_gui.features.structure.kernel'\n"
        "before = [c.cache_folder(m) for m in modules]\n"
        "for changed in ('met_gui.dynamics.least_squares', 'met_gui.servo.laws.pid'):\n"
        "    c._source = lambda m: real(m) + b'#' * (m == changed); c.cache_folder.cache_clear()\n"
        "    print([c.cache_folder(m) != b for m, b in zip(modules, before)])"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout.split("\n")[:2] == ["[False, True]", "[True, True]"]


def test_a_terminal_is_told_once_why_a_first_use_is_slow(tmp_path, monkeypatch):
    monkeypatch.setenv("MET_CACHE_DIR", str(tmp_path))
    script = (
        "import sys, numpy; sys.stderr.isatty = lambda: True\n"
        "from met_gui.jit.atomics import read_word, write_word\n"
        "words = numpy.zeros(1, numpy.int64); write_word(words, 0, 7); print(read_word(words, 0))"
    )
    first, second = (subprocess.run([sys.executable, "-c", script], capture_output=True, text=True) for _ in range(2))
    assert (first.stdout, first.stderr.count("MET is compiling")) == ("7\n", 1)
    assert (second.stdout, second.stderr) == ("7\n", "")


def test_a_damaged_kernel_is_compiled_again(tmp_path, monkeypatch):
    monkeypatch.setenv("MET_CACHE_DIR", str(tmp_path))
    script = (
        "import numpy; from met_gui.jit.atomics import read_word\n"
        "print(read_word(numpy.array([7]), 0), len(read_word.stats.cache_hits))"
    )

    def run():
        return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout

    assert run() == "7 0\n"
    (file,) = tmp_path.glob("*/*.nbc")
    whole, half = file.read_bytes(), file.stat().st_size // 2
    one_bit = whole[:half] + bytes([whole[half] ^ 1]) + whole[half + 1 :]
    file.write_bytes(one_bit)
    assert (run(), run()) == ("7 0\n", "7 1\n")
    for damaged in (b"", whole[:half], whole[:half] + bytes(512) + whole[half + 512 :], one_bit):
        file.write_bytes(damaged)
        assert not has_kernels(file.parent)
