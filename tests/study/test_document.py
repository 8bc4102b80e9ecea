import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from fastrates.errors import StudyError
from fastrates.study.document import read_document
from fastrates.study.loading import load_project

STUDY = {"name": "s", "family": "hypercube", "alpha": 1, "beta": 1, "d": 1, "n": 100}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    def write(text, name="study.yaml", encoding="utf-8"):
        (folder / name).write_text(text, encoding)
        return folder / name

    folder = tmp_path_factory.mktemp("studies")
    return write


def typed(**keys):
    return "studies:\n  - " + "\n    ".join(f"{key}: {value}" for key, value in (STUDY | keys).items())


@pytest.mark.parametrize(
    ("value", "tag"),
    [
        (range(10), "!!python/object/apply:builtins.range"),
        ({0, 1}, "!!set"),
        (b"1", "!!binary"),
        ([len], "!!python/name:builtins.len"),
    ],
)
def test_a_tag_that_would_be_dropped_is_refused_by_name(file, value, tag):
    with pytest.raises(StudyError, match=f'study "s", key "seed": the tag {tag} has no meaning'):
        load_project(file(yaml.dump({"studies": [STUDY | {"seed": value}]})))


@pytest.mark.parametrize("text", ["!include other.yaml", "!!str [1]", "{!key from: 1, to: 2}", "!!int many"])
def test_a_tag_that_does_not_fit_is_refused(file, text):
    with pytest.raises(StudyError, match=r"line 8.*the tag"):
        load_project(file(typed(seed=text)))


def test_standard_tags_give_their_types(file):
    params = "{a: !!str 5, b: !!float 1, c: !!int '7', d: !!bool yes, e: !!null '', f: !!python/tuple [8, 8]}"
    text = typed(seed="!!python/tuple [3, 4]", estimators=f"{{name: 'json:JSONDecoder', params: {params}}}")
    jobs = load_project(file(text)).grids[0].jobs
    assert [job.seed for job in jobs] == [3, 4]
    assert repr(list(jobs[0].rule.params.values())) == "['5', 1.0, 7, True, None, (8, 8)]"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_compact_json_with_escapes_is_read_as_json(file, encoding):
    study = STUDY | {"name": "run 🎉 a/b", "alpha": [0, 1]}
    text = json.dumps({"studies": [study]}, separators=(",", ":")).replace("/", r"\/")
    assert read_document(file(text, "study.json", encoding)).data["studies"][0]["name"] == study["name"]
    (grid,) = load_project(file(text.replace(r"\/", ""), "study.json", encoding)).grids
    assert (grid.name, grid.study["alpha"]) == ("run 🎉 ab", [0, 1])


TEXTS = st.text(st.characters(exclude_categories=["Cs"]))
TREES = st.recursive(TEXTS | st.none(), lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner))


@given(TREES, st.sampled_from([None, 1, "\t"]), st.booleans())
def test_any_json_of_texts_is_read_as_it_was_written(file, tree, indent, escaped):
    assert read_document(file(json.dumps(tree, indent=indent, ensure_ascii=escaped))).data == tree


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"d": 1', '"d": 1,\n"d": 2', 'line 9, study "s", key "d": the key is already set on line 8'),
        ('"beta"', '"btea"', 'line 7, study "s", key "btea": there is no such key'),
        ('"d": 1,', '"d": 1', "line 9: Expecting ',' delimiter"),
        ('"hypercube"', r'"\ud83c"', "half of an escaped pair"),
        ("100", "[" * 40 + "]" * 40, "nests deeper"),
        ("100", "[" * 5000 + "]" * 5000, "nests deeper"),
    ],
    ids=range(6),
)
def test_a_mistake_in_json_is_named_with_its_place(file, old, new, message):
    with pytest.raises(StudyError, match=message):
        load_project(file(json.dumps({"studies": [STUDY]}, indent=1).replace(old, new), "study.json"))


@pytest.mark.parametrize(
    "line",
    [
        *("beta: [1,2,5]", "n: [100,200, 400]", "alpha: [0,1,2]", "beta: [1,2]", "beta: [2,1]", "d: [2,5]"),
        *("n: [50,100]", "seed: [5,0, 2]", "layers: [10,10]", "mean: [0,1]", "alpha: [0.5,1, 2]"),
    ],
)
def test_a_list_with_one_sensible_reading_gets_it(file, line):
    key, values = line.split(": ")
    assert read_document(file(line)).data == {key: values.strip("[]").replace(" ", "").split(",")}


@pytest.mark.parametrize(
    ("line", "pair"),
    [
        ("alpha: [0,5]", "0,5"),
        ("alpha: [0,5,1]", "0,5"),
        ("beta: [1, 2,5]", "2,5"),
        ("beta: [1,3, 2]", "1,3"),
        ("n: [500, 12,500]", "12,500"),
        ("n: [100,1,000]", "1,000"),
        ("sweep: {c: [0,25]}", "0,25"),
        ("sizes: [0,1, 0,3]", "0,1"),
    ],
)
def test_a_list_with_two_readings_is_refused(file, line, pair):
    with pytest.raises(StudyError, match=f"the comma in {pair} is ambiguous"):
        read_document(file(line))


def test_json_that_yaml_would_read_otherwise_keeps_its_meaning(file):
    key = "k" * 2000
    text = f'\t{{"<<": [0,5], "{key}"\n\t:\t"\x7f\u2028", "a,b":null}}'
    assert read_document(file(text)).data == {"<<": ["0", "5"], key: "\x7f\u2028", "a,b": None}
