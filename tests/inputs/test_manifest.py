import pytest

from device.errors import DoorvaultError
from device.inputs.manifest import Entry, read_manifest


def read(tmp_path, content):
    (tmp_path / "a.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_manifest(tmp_path / "a.csv", "name")


@pytest.mark.parametrize(
    "text",
    [
        "name,trait,file\ncafé 1,finger,in/a.png\ncafé 1,face,in/b.jpg\n",
        "\ufeffName;TRAIT;File\r\ncafé 1;Finger;in\\a.png\r\nCAFÉ 1;FACE;in\\b.jpg",
        "file\tnote\tname\ttrait\rin/a.png\tx\tcafé 1\tfinger\rin/b.jpg\t\tcafe\u0301\u00a01\tface\r",
        'sep=,\nStaff, "new\n,,\n name , trait , file \n\n "café 1", finger , in/a.png\n,,\ncafé 1,face,in/b.jpg,\n\n',
        "name,trait,file\ncafé 1,finger,in/a.png\nname,trait,file\ncafé 1,face,in/b.jpg\n",
    ],
)
def test_a_file_as_spreadsheets_save_it(tmp_path, text):
    expected = [Entry("finger", tmp_path / "in/a.png", None), Entry("face", tmp_path / "in/b.jpg", None)]
    assert read(tmp_path, text) == {"café 1": expected}


def test_a_bad_row_spoils_only_its_own_group(tmp_path):
    groups = read(tmp_path, "title\nname,trait,file\np01,thumb,a.png\np02,finger\np03,finger,c.png\n")
    assert "line 3: 'thumb'" in groups["p01"][0].fault
    assert "line 4" in groups["p02"][0].fault
    assert groups["p03"][0].fault is None


def test_a_comma_in_a_name_does_not_enrol_half_of_the_name(tmp_path):
    groups = read(tmp_path, "trait,file,name\nfinger,a.png,Berg, Zoë\nfinger,b.png,p02\n")
    assert "line 2: 4 cells under a header of 3" in groups["Berg"][0].fault and groups["p02"][0].fault is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name,file\np01,a.png\n", "no header line names the columns name, trait, file"),
        ("name,trait,file,Name\n", "two columns"),
        ("name,trait,file\n", "no rows"),
        ("name,trait,file\n,finger,a.png\n", "line 2: the name is empty"),
        ("name,trait,file\ncafé,finger,a.png\n".encode("cp1252"), "line 2: not UTF-8"),
        ("name,trait,file\n".encode("utf-16-le"), "not UTF-8"),
        ('name,trait,file\np01,finger,"a.png\np02,finger,b.png\n', "line 2: a quote"),
        ("name,trait,file\n" + "a,b,c\n" * 250_001, "limit is 250,000 rows"),
        ("name,trait,file\n" + "x" * 200_000, "not a CSV file"),
    ],
    ids=range(9),
)
def test_a_bad_file_names_the_cause(tmp_path, content, cause):
    with pytest.raises(DoorvaultError, match=cause):
        read(tmp_path, content)
