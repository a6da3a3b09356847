import pytest

from device.errors import DoorvaultError
from device.inputs.roster import ColumnChoices, UnclearColumns, parse_roster


def read(text, mapped=None, ignored=()):
    return parse_roster(text, "r.csv", ColumnChoices(mapped or {}, ignored), ["default", "Night staff"])


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "2020-01-31",
            "05/01/2027",
            "5.1.27",
            "31-Jan-20",
            "January 31st, 2020",
            "Fri, 31 Jan 2020 10:00",
            "Jan 2020",
        ),
        *(
            "2020-01-31T23:59:00Z",
            "1/31/2020 11:59 PM",
            "31. März 2020",
            "2020年1月31日",
            "20200131",
            "43861",
            "01/2020",
        ),
        *("31JAN2020", "31 January", "night STAFF", "cooks; default", "Lapsed"),
    ],
)
def test_a_column_of_dates_groups_or_statuses_stops_the_roster(cell):
    text = f'member,name,X\n1,p01,\n2,p02,"{cell}"\n'
    with pytest.raises(UnclearColumns, match="'X' holds"):
        read(text)
    assert read(text, ignored=["x"]).ignored_columns == ["x"]


@pytest.mark.parametrize("header", ["Expiry", "Valid until", "Access group", "endDate", "last_day", "Status", "Paid"])
def test_a_suggestive_header_stops_the_roster_even_beside_the_real_column(header):
    with pytest.raises(UnclearColumns, match=header):
        read(f"member,name,ends,groups,{header}\n1,p01,,,\n")


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        *[("Phone", number) for number in ("020 7946 0018", "01.23.45.67.89", "+1 555-010-2020", "06 12 24 56 78")],
        ("Email", "may2020@example.org"),
        ("Address", '"12 May Street,\nLeeds"'),
        ("Zip", "43210"),
        ("Gender", "f"),
        ("First name", "April"),
    ],
)
def test_a_harmless_column_is_passed_over(header, cell):
    roster = read(f"member,name,{header}\n1,p01,{cell}\n")
    assert (roster.lines, roster.ignored_columns) == ([(2, {"member": "1", "name": "p01"})], [header.lower()])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('member,name\n1,"p01\n2,p02\n', "line 2: a quote"),
        ('member,name\n1,p01\n2,"p0', "line 3: a quote"),
        ('member,name,note\n1,p01,"a\n2,p02,b"\n', "line 2: a quote"),
        ('member,name,note\n1,p01,"a\n2,p02,"b"\n', "line 2: a quote"),
        ("member,name\n0417,Berg, Zoë\n", "line 2: 3 cells under a header of 2"),
        ("member,name,\n0417,Berg, Zoë\n", "line 2: 3 cells under a header of 2"),
        ("member,name,email\n0417,Berg, Zoë,\n", "line 2: 4 cells under a header of 3"),
        ("member,name,ends\n1,p01\n", "line 2: 2 cells under a header of 3"),
        ("member,name,ends,Ends\n1,p01,2020-01-31,\n", "two columns are named ends"),
        ("member,,name\n1,2020-01-31,p01\n", "'column 2' holds dates"),
        ("member,name\n1.23457E+11,p01\n", "line 2: a spreadsheet has rounded"),
        ('member,name\n"1,23457E+11",p01\n', "line 2: a spreadsheet has rounded"),
        ("member,name\n1,#N/A\n", "spreadsheet error"),
        ("member,name\n" + "1,a\n" * 20_001, "limit is 20,000 rows"),
        ("member,name\n" + "," * 300_000, "limit for a row"),
    ],
    ids=range(15),
)
def test_a_file_that_could_be_misread_is_refused(text, cause):
    with pytest.raises(DoorvaultError, match=cause):
        read(text)


def test_any_column_can_be_mapped():
    text = "No,Who,Paid\n1,p01,yes,\n2,p02,,\n3,p03,lapsed,\n"
    roster = read(text, {"no": "member", "WHO": "name", "Paid": "active"})
    assert [cells["suspended"] for _, cells in roster.lines] == ["no", "yes", "yes"]


@pytest.mark.parametrize(
    ("mapped", "cause"),
    [
        ({"Expirey": "starts"}, "no column 'expirey'"),
        ({"Expiry": "end"}, "cannot be mapped to 'end'"),
        ({"Expiry": "ends"}, "'ends' and 'Expiry', give ends"),
        ({"Expiry": "starts", "Paid": "suspended"}, "map that column to active"),
    ],
)
def test_a_mistaken_mapping_is_refused(mapped, cause):
    with pytest.raises(DoorvaultError, match=cause):
        read("member,name,ends,Expiry,Paid\n1,p01,,,yes\n", mapped)
