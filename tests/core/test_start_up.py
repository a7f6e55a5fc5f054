import os
import subprocess
import sys

import numpy as np
import pytest

USE_A_KERNEL = """
import numpy as np
from sparsesig._core import vectors
assert vectors.inner(np.ones(3), np.ones(3)) == 3
print(len(vectors._inner.stats.cache_misses))
"""


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, text=True, env=os.environ | environment).strip()


def test_importing_loads_nothing_heavy():
    code = "import sys, sparsesig; print({'numba', 'matplotlib', 'scipy'} & set(sys.modules))"
    assert python(code) == "set()"


def test_only_a_process_that_compiles_says_so_and_only_once(tmp_path):
    code = "import sys; sys.stderr = sys.stdout" + USE_A_KERNEL + "vectors.norm(np.ones(3, 'f4'))"
    outputs = [python(code, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    assert [output.count("sparsesig is compiling") for output in outputs] == [1, 0]
    assert outputs[1] == "0"  # the second process compiles nothing


def test_kernels_run_where_no_folder_is_writable():
    read_only = """
import tempfile
def refuse(*args, **kwargs):
    raise PermissionError
tempfile.TemporaryFile = refuse  # how numba tries a folder; permissions do not bind root
"""
    assert python(read_only + USE_A_KERNEL) == "1"


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_cache_costs_one_compilation(tmp_path, suffix):
    python(USE_A_KERNEL, NUMBA_CACHE_DIR=str(tmp_path))
    (path,) = tmp_path.rglob(f"*.{suffix}")
    content = path.read_bytes()
    # Zeros in the middle of machine code leave the pickle around it sound.
    path.write_bytes(content[:60] if suffix == "nbi" else content[:400] + bytes(99) + content[499:])
    assert [python(USE_A_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)] == ["1", "0"]


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_kernels_run_when_the_cache_is_full(tmp_path):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))"
    assert python(full + USE_A_KERNEL, NUMBA_CACHE_DIR=str(tmp_path)) == "1"


def test_without_the_compiler_results_are_the_same():
    code = """
import numpy as np, sparsesig as ss
x = np.random.default_rng(0).normal(np.arange(16), 2, (8, 16))
print(*(ss.denoise(x, sigma=2, method=name).std() for name in ("wavelet", "dct")))
print(*ss.operators.Wavelet((4, 64), "haar")(np.resize(x, (4, 64)))[1, ::9])
"""
    plain, compiled = (python(code, NUMBA_DISABLE_JIT=value).split() for value in "10")
    np.testing.assert_allclose(np.array(plain, float), np.array(compiled, float), atol=1e-4)


def test_a_call_leaves_its_host_as_it_was():
    code = """
import multiprocessing, threading, numpy as np, sparsesig as ss
ss.denoise(np.eye(300), sigma=1, method="dct", progress=True)
print(multiprocessing.get_start_method(allow_none=True), threading.active_count())
"""
    assert python(code, OMP_NUM_THREADS="1") == "None 1"


def test_a_thread_may_make_its_first_call_after_the_main_one_has_ended(tmp_path):
    code = f"""
import threading, numpy as np, sparsesig as ss
def late():
    threading.main_thread().join()
    ss.io.write(path := {str(tmp_path / "a.tif")!r}, np.random.rand(600, 600))
    print(ss.denoise(ss.io.read(path).data, sigma=1, method="dct", workers=2).shape)
threading.Thread(target=late).start()
"""
    assert python(code) == "(600, 600)"
