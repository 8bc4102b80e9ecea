import os
import shutil
import subprocess
import sys
from pathlib import Path
from textwrap import dedent, indent

import numpy as np
import pytest

import fastrates
from fastrates.estimators.own import OwnRule
from fastrates.storage.output import Output
from fastrates.usercode import fingerprints
from fastrates.usercode.building import built_family
from fastrates.usercode.sessions import SESSIONS
from fastrates.usercode.snapshot import find_class
from fastrates.usercode.tracking import merged, observed, outdated, refresh

STUDY = {"family": "margin", "alpha": 1, "beta": 1, "d": 1, "n": 50, "replicates": 3}
HEAD = """
import functools, glob, importlib, importlib.util, multiprocessing, os, runpy, subprocess, sys, tempfile
from pathlib import Path
import numpy as np
HERE = Path(__file__).resolve().parent
def read(name): return float(Path(name).read_text())
"""
RULE = """
class Own:
    def __init__(self, **params): self.params = params
    def fit(self, X, y): self.level = level(**self.params)
    def predict(self, X): return np.full(len(X), self.level, float)
class Twin(Own): pass
"""


@pytest.fixture
def rule(write):
    """An estimator whose η̂ is what the body of a function returns."""

    def rule(body, top="", inputs=()):
        write("mine.py", f"{HEAD}{dedent(top)}\ndef level(**params):\n{indent(dedent(body), '    ')}\n{RULE}")
        return find_class("mine.py:Own", Path(), inputs)

    write("cut.txt", "0.25")
    write("helper.py", "LEVEL = 0.25")
    return rule


def answer(code, **params):
    return OwnRule(code, params).fit_predict(np.zeros((2, 1)), np.arange(2.0), np.zeros((1, 1)), 0).eta[0]


def edit(name):
    Path(name).write_text(Path(name).read_text().replace("25", "75"))


BY_SPEC = """
    spec = importlib.util.spec_from_file_location("helper", HERE / "helper.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.LEVEL
"""
IN_A_POOL = "with multiprocessing.get_context({!r}).Pool(1) as pool: return pool.apply(read, ['cut.txt'])"
ROUTES = {
    "relative": ("cut.txt", "return read('cut.txt')", ""),
    "beside": ("cut.txt", "return read(HERE / 'cut.txt')", ""),
    "through a library": ("cut.txt", "return np.loadtxt('cut.txt')", ""),
    "memory map": ("cut.txt", "return float(np.memmap('cut.txt', 'S4')[0])", ""),
    "at import": ("cut.txt", "return LEVEL", "LEVEL = read('cut.txt')"),
    "cached": ("cut.txt", "return once('cut.txt')", "once = functools.cache(read)"),
    "compiled": (
        "cut.txt",
        "return compiled()",
        "import numba\n@numba.njit(cache=True)\ndef compiled(): return LEVEL\nLEVEL = read('cut.txt')",
    ),
    "thread": (
        "cut.txt",
        "with ThreadPool(1) as pool: return pool.apply(read, ['cut.txt'])",
        "from multiprocessing.pool import ThreadPool",
    ),
    **{how: ("cut.txt", IN_A_POOL.format(how), "") for how in ("fork", "spawn", "forkserver")},
    "import_module": ("helper.py", "return importlib.import_module('helper').LEVEL", ""),
    "spec": ("helper.py", BY_SPEC, ""),
    "runpy": ("helper.py", "return runpy.run_path('helper.py')['LEVEL']", ""),
    "exec": ("helper.py", "exec(open('helper.py').read(), found := {}); return found['LEVEL']", ""),
    "sys.path": ("../far/away.py", "return away.LEVEL", "sys.path.insert(0, '../far'); import away"),
}


@pytest.mark.parametrize("route", ROUTES)
def test_an_edit_to_what_the_code_read_outdates_its_results_and_reaches_a_warm_process(rule, write, route):
    file, *text = ROUTES[route]
    write("../far/away.py", "LEVEL = 0.25")
    code = rule(*text)
    assert answer(code) == answer(code) == 0.25
    before = observed([code])
    write("notes.txt", "nothing reads this")
    assert outdated(before, [code]) == []
    edit(file)
    assert [Path(name).name for name in outdated(before, [code])] == [Path(file).name]
    assert not refresh([code])
    assert answer(code) == 0.75
    assert outdated(observed([code]), [code]) == []


def test_a_family_is_tracked_and_built_again(write):
    write("cut.txt", "0.25")
    write("mine.py", f"{HEAD}class Own:\n sample_x = eta = None\n def __init__(s): s.at = read('cut.txt')")
    code, found = find_class("mine.py:Own", Path()), []
    for _ in range(2):
        refresh()
        with built_family(code, {"d": 1}, {}) as family:
            found.append(family.at)
        edit("cut.txt")
    assert found == [0.25, 0.75]


def test_a_class_has_its_own_reads_even_of_what_another_has_cached(rule):
    first = rule("return once(params['name']) if params else 0.5", "once = functools.cache(read)")
    second = find_class("mine.py:Twin", Path())
    answer(first, name="cut.txt"), answer(second)
    assert observed([second]) == {}
    answer(second, name="cut.txt")
    assert list(observed([second])) == ["file:./cut.txt"]


@pytest.mark.parametrize(
    ("test", "unrelated"),
    [
        ("os.path.exists('data/new.py')", "data/other.py"),
        ("Path('data/new.py').is_file()", "data/other.py"),
        ("attempt(open, 'data/new.py')", "data/other.py"),
        ("attempt(importlib.import_module, 'new')", "other.py"),
        ("glob.glob('data/*.py')", "data/other.txt"),
        ("list((HERE / 'data').glob('*.py'))", "data/other.txt"),
        ("list(HERE.rglob('new.*'))", "data/other.txt"),
        ("'new.py' in os.listdir('data')", "data/.swap"),
        ("len(list(Path('data').iterdir())) > 2", "other.txt"),
    ],
)
def test_a_file_that_was_looked_for_outdates_the_results_when_it_appears(rule, write, test, unrelated):
    write("data/a", ""), write("data/b", "")
    attempt = "def attempt(f, x):\n try: return f(x)\n except (OSError, ImportError): pass"
    code = rule(f"return bool({test})", attempt)
    assert answer(code) == 0
    before = observed([code])
    write(unrelated, "")
    assert outdated(before, [code]) == []
    write("data/new.py", ""), write("new.py", "")
    assert outdated(before, [code])
    refresh([code])
    assert answer(code) == 1


OWN_FILES = {
    "log": "print(1, file=open('log.txt', 'a')); open('log.txt').read(); os.listdir()",
    "counter": "with open('cut.txt', 'r+') as file: file.write(file.read() + '1')",
    "temporary": "with tempfile.TemporaryDirectory() as d: np.save(d + '/a', 1); np.load(d + '/a.npy')",
    "cache": "np.load('cache.npy') if os.path.exists('cache.npy') else np.save('cache.npy', 1)",
    "joblib": "import joblib; joblib.Memory('memory', verbose=0).cache(read)('cut.txt')",
    "database": "import sqlite3; sqlite3.connect('a.db').execute(f'create table t{os.urandom(8).hex()} (a)')",
    "output of a program": "subprocess.run('date +%N > out.txt', shell=True); read('out.txt')",
    "system": "open('/proc/self/stat').read(); open('/dev/urandom', 'rb').read(1); os.listdir('/')",
    "traceback": "import traceback; traceback.format_stack()",
}


@pytest.mark.parametrize("kind", OWN_FILES)
def test_what_the_code_writes_itself_outdates_nothing(rule, kind):
    code, blocks = rule(f"{OWN_FILES[kind]}\nreturn 0.5"), []
    for _ in range(2):
        SESSIONS.pop(code, None)
        for _ in range(2):
            answer(code)
            blocks.append(observed([code]))
    Path("mine.py").rename("renamed.py")
    assert [outdated(block, [code]) for block in blocks] == [[]] * 4


def test_a_file_that_is_edited_while_in_use_never_passes_as_current(rule, write):
    code = rule("return read('cut.txt')")
    answer(code)
    write("cut.txt", "0.875")
    answer(code)
    for text in ("0.875", "0.25"):
        write("cut.txt", text)
        assert outdated(observed([code]), [code]) == ["file:./cut.txt"]


def test_results_from_before_and_after_an_edit_never_pass_as_current_together(rule):
    code, parts = rule("return read('cut.txt')"), []
    for _ in range(2):
        refresh([code]), answer(code), parts.append(observed([code])), edit("cut.txt")
    assert outdated(parts[1], [code]) == []
    assert outdated(merged(parts), [code]) == ["file:./cut.txt"]


def test_a_run_ends_with_the_new_numbers_of_a_file_that_was_edited_while_it_ran(rule):
    # The library's cache outlives the user's module, so only a new worker can read the file again.
    body = """
        level = float(linecache.getline('cut.txt', 1))
        print(level, file=open('fits.log', 'a'), flush=True)
        if len(open('fits.log').readlines()) == 8: subprocess.run('echo 0.75 > cut.txt', shell=True)
        return level
    """
    rule(body, "import linecache")
    results = fastrates.run(STUDY | {"replicates": 8, "estimators": "mine.py:Own"}, cores=1)
    assert set(results.pointwise_error.values.flat) == {0.25}
    assert Path("fits.log").read_text().count("0.25") > 8


def test_a_copied_project_is_current_until_its_own_files_change(rule, write, tmp_path, monkeypatch):
    write("data/a.txt", "0.25")
    body = "return read('cut.txt') + read(next(HERE.glob('data/*'))) + read(params['name'])"
    code = rule(body)
    answer(code, name=str(fixed := write("fixed.txt", "0.25")))
    before = observed([code])
    monkeypatch.chdir(shutil.copytree(Path.cwd(), tmp_path / "a [copy]"))
    copy = find_class("mine.py:Own", Path())
    assert (copy.digest, outdated(before, [copy])) == (code.digest, [])
    edit("data/a.txt"), edit("cut.txt"), edit(fixed)
    assert len(outdated(before, [copy])) == 3


def test_a_large_file_is_hashed_once_for_all_processes(rule, monkeypatch):
    hashed, original = [], fingerprints._hash
    monkeypatch.setattr(fingerprints, "_hash", lambda path: hashed.append(path) or original(path))
    monkeypatch.setattr(fingerprints, "LARGE", 4)
    code = rule("return read('cut.txt')")
    for _ in range(3):
        SESSIONS.pop(code, None), fingerprints._hashes.clear(), answer(code)
        assert outdated(observed([code]), [code]) == []
    assert len(hashed) == 1


@pytest.mark.parametrize("line", ["import {0}", "importlib.import_module('{0}')", "exec('import {0}')"])
def test_a_library_is_tracked_by_version_even_if_it_was_already_imported(rule, write, monkeypatch, line):
    name = f"library{len(line)}"
    write(f"../site-packages/{name}/__init__.py", "import yaml")
    info = write("../site-packages/some_name-1.0.dist-info/RECORD", f"{name}/__init__.py,,").parent
    monkeypatch.syspath_prepend(info.parent.resolve())
    monkeypatch.setattr("fastrates.usercode.reads._STARTED_NS", 2**63)
    __import__(name)
    code = rule(f"{line.format(name)}; import scipy.special, json; return 0.5")
    answer(code)
    assert (before := observed([code])) == {f"library:{name}": "some_name-1.0"}
    assert outdated(before, [code]) == []
    info.rename(info.with_name("some_name-2.0.dist-info"))
    os.utime(info.parent, (0, 0))
    assert outdated(before, [code]) == [f"library:{name}"]


def test_inputs_are_in_the_hash_and_must_exist(rule, write):
    write("tables/a.bin", "1")
    plain, first = rule("return 0.5"), rule("return 0.5", inputs=["cut.txt", "tables"])
    assert plain.digest == fingerprints.text_digest([Path("mine.py").read_text()]) != first.digest
    assert observed([first]) == {}
    write("tables/a.bin", "2")
    assert rule("return 0.5", inputs=["cut.txt", "tables"]).digest != first.digest
    assert outdated(observed([first]), [first])
    with pytest.raises(ValueError, match=r"there is no input .*nowhere\.bin"):
        rule("return 0.5", inputs=["nowhere.bin"])


def test_a_snapshot_compiles_and_starts_a_pool_where_its_folder_does_not_exist(rule, tmp_path, monkeypatch):
    top = "import numba\n@numba.njit(cache=True)\ndef half(): return 0.5\ndef same(x): return x"
    code = rule("with multiprocessing.Pool(1) as pool: return pool.apply(same, [half()])", top)
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(code.folder)
    assert answer(code) == 0.5
    assert not Path(code.folder).exists()
    assert list(observed([code])) == ["library:numba"]


def test_checking_results_imports_nothing_heavy():
    script = (
        "import sys; from fastrates.usercode.tracking import *;"
        "print(outdated({'library:sklearn': '0'}, []), {'numpy', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "['library:sklearn'] set()\n"


@pytest.mark.system
def test_a_run_computes_again_only_the_jobs_whose_data_was_edited(rule):
    rule("print(1, file=open('fits.log', 'a')); return read(params['file'])")
    shutil.copy("cut.txt", "other.txt")
    rivals = [
        {"name": "mine.py:Own", "params": {"file": "cut.txt"}},
        {"name": "mine.py:Twin", "params": {"file": "other.txt"}},
    ]
    study = STUDY | {"estimators": rivals}

    first = fastrates.run(study, output="results", cores=1).load()
    edit("cut.txt")
    second = fastrates.run(study, output="results", cores=1)
    # At the probe η is 1/2. A job that was kept has the very times that it had.
    errors = [list(results.pointwise_error.mean("replicate").values.flat) for results in (first, second)]
    assert errors == [[-0.25, -0.25], [0.25, -0.25]]
    assert list((first.seconds == second.seconds).all("replicate").values.flat) == [False, True]


@pytest.mark.parametrize("search", ["list(os.walk('.'))", "list(HERE.rglob('*.csv'))"])
def test_a_search_of_the_project_sees_new_data_but_not_what_a_run_writes(rule, write, search):
    output = Output(Path("results"))
    output.stores.mkdir(parents=True), Path(".snakemake").mkdir()
    answer(code := rule(f"{search}; return 0.25"))
    reads = observed([code])
    for file in (output.stores / "job.zip", output.run_log, output.root / "report.html", ".snakemake/lock"):
        write(file, "")
    output.study("empty").mkdir()
    write(output.study("s") / "results.zarr/.zgroup", ""), write(output.study("s") / "rates.csv", "")
    assert outdated(reads, [code]) == []
    write("results/mine.csv", "")
    assert outdated(reads, [code])
