"""An edit to anything that the user's code read outdates its results, without computing any of them again."""

import os
import shutil
from pathlib import Path
from textwrap import dedent, indent

import pytest
from studying import job_of, named

from fastrates.errors import Refusal
from fastrates.storage.ledger import Ledger
from fastrates.storage.output import Output
from fastrates.usercode import fingerprints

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
def rule(write, project):
    """Runs an estimator whose η̂ is what the body of a function returns, and gives that back."""

    def rule(body, top="", **entry):
        write("mine.py", f"{HEAD}{dedent(top)}\ndef level(**params):\n{indent(dedent(body), '    ')}\n{RULE}")
        return answer(project, estimators={"name": "mine.py:Own", **entry})

    write("cut.txt", "0.25")
    write("helper.py", "LEVEL = 0.25")
    return rule


def answer(project, **study):
    """At the probe η is 1/2, so the error there gives η̂ away. It must be the same in all replicates."""
    (error,) = set(project.run(**study).pointwise_error.values.flat)
    return 0.5 + error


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
def test_an_edit_to_what_the_code_read_outdates_its_results(rule, write, project, route):
    file, *text = ROUTES[route]
    write("../far/away.py", "LEVEL = 0.25")
    assert rule(*text) == 0.25
    write("notes.txt", "nothing reads this")
    assert project.is_finished()
    edit(file)
    assert not project.is_finished()
    assert answer(project) == 0.75


def test_what_a_family_read_is_tracked(write, project):
    write("top.txt", "0.625")
    law = "class Law:\n top = read('top.txt')\n def sample_x(s, rng, n): return rng.random(n)\n"
    write("mine.py", f"{HEAD}{law} def eta(s, X): return s.top * X[:, 0]")
    project.run(family="mine.py:Law")
    edit("top.txt")
    assert not project.is_finished()


def test_an_edit_outdates_only_the_class_that_read_the_file(rule, project):
    rule("return once(params['name'])", "once = functools.cache(read)", params={"name": "cut.txt"})
    shutil.copy("cut.txt", "other.txt")
    files = {"Own": "cut.txt", "Twin": "other.txt"}
    first = project.run(estimators=[{"name": f"mine.py:{c}", "params": {"name": files[c]}} for c in files])
    edit("cut.txt")
    second = project.run()
    assert list(second.pointwise_error.mean("replicate").values.flat) == [0.25, -0.25]
    # A job that was kept has the very times that it had.
    assert list((first.seconds == second.seconds).all("replicate").values.flat) == [False, True]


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
def test_a_file_that_was_looked_for_outdates_the_results_when_it_appears(
    rule, write, project, test, unrelated
):
    write("data/a", ""), write("data/b", "")
    attempt = "def attempt(f, x):\n try: return f(x)\n except (OSError, ImportError): pass"
    assert rule(f"return bool({test})", attempt) == 0
    write(unrelated, "")
    assert project.is_finished()
    write("data/new.py", ""), write("new.py", "")
    assert not project.is_finished()
    assert answer(project) == 1


OWN_FILES = {
    "log": "print(1, file=open('log.txt', 'a')); open('log.txt').read(); os.listdir()",
    "counter": "with open('cut.txt', 'r+') as file: file.write(file.read() + '1')",
    "temporary": "with tempfile.TemporaryDirectory() as d: np.save(d + '/a', 1); np.load(d + '/a.npy')",
    "cache": "np.load('cache.npy') if os.path.exists('cache.npy') else np.save('cache.npy', 1)",
    "joblib": "import joblib; joblib.Memory('memory', verbose=0).cache(read)('cut.txt')",
    "database": "import sqlite3; sqlite3.connect('a.db').execute(f'create table t{os.urandom(8).hex()} (a)')",
    "output of a program": "subprocess.run('date +%N > out.txt', shell=True); read('out.txt')",
    "written by C": "import ctypes; ctypes.CDLL(None).creat(b'best.pt', 0o644); open('best.pt').read()",
    "system": "open('/proc/self/stat').read(); open('/dev/urandom', 'rb').read(1); os.listdir('/')",
    "traceback": "import traceback; traceback.format_stack()",
}


@pytest.mark.parametrize("kind", OWN_FILES)
def test_what_the_code_writes_itself_outdates_nothing(rule, project, kind):
    rule(f"{OWN_FILES[kind]}\nreturn 0.5")
    assert project.run().seconds.equals(project.run().seconds)
    assert project.is_finished()


def test_a_run_ends_with_the_new_numbers_of_a_file_that_was_edited_while_it_ran(rule, project):
    # The library's cache outlives a fit, so only a new process can read the file again.
    body = """
        level = float(linecache.getline('cut.txt', 1))
        print(level, file=open('fits.log', 'a'), flush=True)
        if len(open('fits.log').readlines()) == 15: subprocess.run('echo 0.75 > cut.txt', shell=True)
        return level
    """
    project.STUDY = project.STUDY | {"replicates": 12}
    assert rule(body, "import linecache") == 0.75
    assert Path("fits.log").read_text().count("0.25") >= 15


def test_a_copied_project_is_current_until_its_own_files_change(rule, write, project, tmp_path, monkeypatch):
    write("data/a.txt", "0.25")
    body = "return read('cut.txt') + read(next(HERE.glob('data/*'))) + read(params['name'])"
    rule(body, params={"name": str(fixed := write("fixed.txt", "0.25"))})
    monkeypatch.chdir(shutil.copytree(original := Path.cwd(), tmp_path / "a [copy]"))
    edit(original / "cut.txt"), edit(original / "data/a.txt")
    for file in map(Path, ("data/a.txt", "cut.txt", fixed)):
        assert project.is_finished()
        edit(file)
        assert not project.is_finished()
        file.write_text("0.25")


def test_a_large_file_is_hashed_once_for_all_processes(write, monkeypatch):
    hashed, original = [], fingerprints._hash
    monkeypatch.setattr(fingerprints, "_hash", lambda path: hashed.append(path) or original(path))
    monkeypatch.setattr(fingerprints, "LARGE", 4)
    path, found = str(write("large.bin", "12345")), set()
    for _ in range(3):
        fingerprints._kept_hash.cache_clear()
        found.add(fingerprints.content(path))
    assert (len(hashed), found) == (1, {original(path)})


@pytest.mark.parametrize(
    "line", ["import library", "importlib.import_module('library')", "exec('import library')"]
)
def test_a_library_is_tracked_and_named_by_its_version(rule, write, project, monkeypatch, line):
    write("../site-packages/library/__init__.py", "import yaml")
    info = write("../site-packages/some_name-1.0.dist-info/RECORD", "library/__init__.py,,").parent
    monkeypatch.syspath_prepend(info.parent.resolve())
    rule(f"{line}; import scipy.special, json; return 0.5")
    assert '"some-name": "1.0"' in project.run().attrs["versions"]
    info.rename(info.with_name("some_name-2.0.dist-info"))
    os.utime(info.parent, (0, 0))
    assert not project.is_finished()


def test_inputs_outdate_the_results_and_must_exist(rule, write, project):
    write("tables/a.bin", "1")
    rule("return 0.5", inputs=["cut.txt", "tables"])
    write("tables/a.bin", "2")
    assert not project.is_finished()
    with pytest.raises(Refusal, match=r"there is no input .*nowhere\.bin"):
        rule("return 0.5", inputs=["nowhere.bin"])


def test_a_snapshot_compiles_and_starts_a_pool_where_its_folder_does_not_exist(write, tmp_path, monkeypatch):
    top = "import numba\n@numba.njit(cache=True)\ndef half(): return 0.5\ndef same(x): return x\n"
    level = "def level():\n with multiprocessing.Pool(1) as pool: return pool.apply(same, [half()])"
    write("mine.py", HEAD + top + level + RULE)
    job = job_of(estimators="mine.py:Own", replicates=1)
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(tmp_path / "project")
    assert named(job)["pointwise_error_0"] == 0
    assert not (tmp_path / "project").exists()


@pytest.mark.parametrize("search", ["list(os.walk('.'))", "list(HERE.rglob('*.csv'))"])
def test_a_search_of_the_project_sees_new_data_but_not_what_a_run_writes(rule, write, project, search):
    output = Output(Path("results"))
    output.stores.mkdir(parents=True), Path(".snakemake").mkdir()
    rule(f"{search}; return 0.25")
    for file in (output.run_log, ".snakemake/lock"):
        write(file, "")
    output.study("empty").mkdir()
    write(output.study("t") / "results.zarr/.zgroup", ""), write(output.study("t") / "rates.csv", "")
    Ledger(output.root, "page").write("", {"report.html": ""}, ())
    assert project.is_finished()
    write("results/mine.csv", "")
    assert not project.is_finished()
