import gzip
import json

import numpy as np
import pytest

from device.errors import DoorvaultError
from device.fusion.policy import Policy
from device.inputs.scores import read_scores


@pytest.fixture(scope="module")
def text(awkward):
    table = awkward(60, 500, 0)
    rows = np.transpose([table.probes, table.references, *table.columns.values()]).tolist()
    lines = [",".join([f"p{p:.0f}", f"p{r:.0f}", *(f"{s!r}".replace("nan", "") for s in rest)]) for p, r, *rest in rows]
    return "\n".join([",".join(["probe", "reference", *table.columns]), *lines]) + "\n"


@pytest.fixture(scope="module")
def clean(tmp_path_factory, text, command):
    folder = tmp_path_factory.mktemp("clean")
    (folder / "s.csv").write_text(text)
    command("calibrate", folder / "s.csv", "--rule", "complete-lr", "--far", 0.02, "-o", folder / "p.json")
    return folder


SAVED = {
    "german.csv": lambda text: ("\ufeff" + text.replace(",", ";").replace(".", ",").replace("\n", "\r\n")).encode(),
    "pandas.csv": lambda text: "".join(
        f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(text.split())
    ).encode(),
    "titled.csv": lambda text: ("Our scores\n\n" + text.replace(",,", ",NA,").replace(",", "\t") + "\t\t\n").encode(),
    "remarks.csv": lambda text: text.replace("\n", ",fine.\n").encode(),
    "packed.csv.gz": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_gives_the_same_policy(clean, text, command, tmp_path, name):
    (tmp_path / name).write_bytes(SAVED[name](text))
    command("calibrate", tmp_path / name, "--rule", "complete-lr", "--far", 0.02, "-o", tmp_path / "p.json")
    assert (tmp_path / "p.json").read_text() == (clean / "p.json").read_text()


def test_decide_prints_a_row_for_each_row(clean, command):
    header, *rows = command("decide", clean / "p.json", clean / "s.csv").stdout.splitlines()
    assert header == "accept,asked" and len(rows) == 560 and set(rows) == {"0,3", "1,3"}
    assert rows[:60].count("1,3") > 50 and rows[60:].count("1,3") <= 10


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"probe,reference,a\nx,y,good\nx,z,1\n", "line 2, column a: 'good' is not a number"),
        (b"probe,reference,a\nx,y,0,5\n", "line 2: 4 cells under a header of 3"),
        (b"probe;reference;a\nx;y;1.234\nx;z;0,5\n", "line 3, column a: '0,5' is ambiguous"),
        (b"probe;reference;a;b\nx;y;1.234;0,5\n", "'1.234' is ambiguous"),
        (b'probe,reference,a\nx,y,"1,234"\n', "ambiguous"),
        (b"probe,reference,a\n,,1\n", "line 2: the probe or the reference is empty"),
        (b"probe,reference,a,A\nx,y,1,2\n", "two columns are named a"),
        (b"probe,reference,a,b\nx,y,1,12 ms\n", "column b: '12 ms' is not a number"),
        (b'probe,reference,a,b\nx,y,1,"1,234.5"\n', "column b: '1,234.5' is not a number"),
        (b"probe,reference,a\nx,y,85%\nx,z,12\n", "some scores have a % sign"),
        (b"probe,reference,a,b\nx,y,1,2\nx,z,1", "line 3: 3 cells under a header of 4"),
        (b'probe,reference,a,note\nx,y,1,"wet\nx,z,1,dry\n', "line 2: a quote"),
        (b"probe,reference\nx,y\n", "no column of scores"),
        (b"probe,reference,a\n", "no rows"),
        (b"probe,reference,a\n\xe9,y,1\n", "UTF-8"),
        (b"probe,reference,a\n" + b"1" * 70_000, "too large"),
    ],
    ids=range(16),
)
def test_a_bad_score_file_names_its_fault(tmp_path, content, cause):
    (tmp_path / "s.csv").write_bytes(content)
    with pytest.raises(DoorvaultError, match=cause):
        read_scores(tmp_path / "s.csv")


def test_percentages_are_scores_and_a_column_of_remarks_is_reported(tmp_path):
    (tmp_path / "s.csv").write_text("probe;reference;a;b;note\nx;x;1;85,5 %;wet\nx;y;0;3%;dry\nx;z;0;;dry\n")
    notes = []
    columns = read_scores(tmp_path / "s.csv", note=notes.append).columns
    assert list(columns) == ["a", "b"] and columns["b"] == pytest.approx([0.855, 0.03, np.nan], nan_ok=True)
    assert notes == ["note: left out, as it holds text and no numbers"]


def test_a_refused_calibration_loses_nothing(clean, command):
    before = [(clean / name).read_text() for name in ("p.json", "s.csv")]
    for far, output, cause in ((1e-4, "p.json", "29,956 impostor rows"), (0.02, "s.csv", "holds the scores")):
        with pytest.raises(DoorvaultError, match=cause):
            command("calibrate", clean / "s.csv", "--far", far, "-o", clean / output)
    assert before == [(clean / name).read_text() for name in ("p.json", "s.csv")]


def block(policy):
    return next(block for block in policy["ladder"][0]["fusion"]["blocks"] if "genuine" in block)


def deep(levels):
    return {"ask": "eye", "cuts": [], "branches": [deep(levels - 1) if levels else "accept"]}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda p: p["ladder"][0]["fusion"].update(kind="__import__('os')"), "does not match any of the expected"),
        (lambda p: p.update({"py/object": "os.system"}), "Extra inputs"),
        (lambda p: p["ladder"][0].update(thresholds=[]), "thresholds"),
        (lambda p: p["ladder"][0].update(thresholds=[1, 0]), "no threshold may fall"),
        (lambda p: p["ladder"][0].update(fusion=None, tree=deep(30)), "16 deep"),
        (lambda p: p["ladder"][0].update(fusion=None, tree=deep(200)), "recursion limit"),
        (lambda p: p["ladder"][0].update(fusion={"kind": "product", "names": ["eye", "eye"]}), "only once"),
        (lambda p: p["matchers"]["eye"]["warp"].update(scale=0), "no likelihood ratio"),
        (lambda p: block(p)["genuine"][0]["covariance"][0].__setitem__(0, -1), "positive definite"),
        (lambda p: block(p).update(impostor=[]), "both classes"),
        (lambda p: p.update(fitted_on="x" * 2_000_000), "too large"),
    ],
)
def test_a_hostile_policy_is_refused_in_one_line(clean, change, cause):
    policy = json.loads((clean / "p.json").read_text())
    change(policy)
    with pytest.raises(DoorvaultError, match=cause) as refusal:
        Policy.parse(json.dumps(policy))
    assert len(str(refusal.value).splitlines()) == 1


def test_the_report_stands_alone_and_keeps_names_as_text(command, tmp_path):
    random, name = np.random.default_rng(0), "<script>$x^$"
    rows = [f"{p},{r},{random.normal(4 * (p == r)):.3f}" for p in range(30) for r in range(30)]
    (tmp_path / "s.csv").write_text("\n".join([f"probe,reference,{name}", *rows]))
    printed = command("bench", "fusion", tmp_path / "s.csv", "--splits", 2, "-o", tmp_path / "r.html").stdout
    page = (tmp_path / "r.html").read_text()
    assert "| chair-varshney" in printed and "| hybrid" in printed
    assert page.count("<svg") == 2 and "&lt;script&gt;$x^$" in page and "<script" not in page and "src=" not in page
