from pathlib import Path

import pytest

from device.errors import DoorvaultError
from device.inputs.dates import DateColumn
from device.inputs.roster import MissingColumns, SeveralSheets, UnclearColumns, parse_roster, roster_text
from device.inputs.roster_columns import stated_columns
from device.schema.roster import RosterChoices
from device.service.roster_client import BadRows

WORKBOOKS = Path(__file__).parent.parent / "fixtures/workbooks"


def read(text, mapped=None, ignored=()):
    stated = RosterChoices(columns=stated_columns(mapped or {}, ignored))
    roster = parse_roster(text, "r.csv", stated, ["default", "Night staff"])
    if roster.bad_rows:
        raise BadRows(roster.bad_rows)
    return roster


def text_of(data, **stated):
    return roster_text(data, "r", RosterChoices(**stated), RosterChoices())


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
        ("member,name\n0417,Berg, Zoë\n", "line 2 .*: 3 cells under a header of 2"),
        ("member,name,\n0417,Berg, Zoë\n", "line 2 .*: 3 cells under a header of 2"),
        ("member,name,email\n0417,Berg, Zoë,\n", "line 2 .*: 4 cells under a header of 3"),
        ("member,name,ends\n1,p01\n", "line 2 .*: 2 cells under a header of 3"),
        ("member,name,ends,Ends\n1,p01,2020-01-31,\n", "two columns are named ends"),
        ("member,,name\n1,2020-01-31,p01\n", "'column 2' holds dates"),
        ("member,name\n1.23457E+11,p01\n", "line 2 .p01.: a spreadsheet has rounded"),
        ('member,name\n"1,23457E+11",p01\n', "line 2 .p01.: a spreadsheet has rounded"),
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


MEMBERS = (
    "Members, March\r\n\r\nMember number;First name;Last name;Expiry;Active;Fob\r\n"
    "417;Zoë;Berg;5 Jan 40;TRUE;9549657\r\n0418;Seán;O’Neil;2040-02-01 23:59;FALSE;101:4711\r\n"  # noqa: RUF001
)


@pytest.mark.parametrize(
    "data",
    [
        *(MEMBERS.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "cp1252")),
        MEMBERS.replace(";", "\t").encode("utf-16"),
        *((WORKBOOKS / name).read_bytes() for name in ("members.xlsx", "members.ods")),
    ],
    ids=["utf-8", "utf-8 with a mark", "windows", "unicode text", "xlsx", "ods"],
)
def test_every_form_of_file_gives_the_same_rows(data):
    fields = ("member", "name", "ends", "suspended", "fob")
    assert [(line, *map(cells.get, fields)) for line, cells in read(text_of(data)).lines] == [
        (4, "417", "Zoë Berg", "2040-01-05", "no", "9549657"),
        (5, "0418", "Seán O’Neil", "2040-02-01", "yes", "101:4711"),  # noqa: RUF001
    ]


def test_short_utf_8_is_never_taken_for_windows_text():
    assert text_of((text := "member;name\n0;Иван\n1;É\n").encode()) == text


def test_a_workbook_with_two_lists_needs_a_choice_and_shows_what_the_spreadsheet_spoilt():
    data = (WORKBOOKS / "two-lists.xlsx").read_bytes()
    with pytest.raises(SeveralSheets, match="Damaged, Members"):
        text_of(data)
    with pytest.raises(BadRows, match=r"line 2 .*error #N/A.*line 3 .*rounded"):
        read(text := text_of(data, sheet="damaged"))
    assert "10:47:00 (a time)" in text


@pytest.mark.parametrize("data", [(WORKBOOKS / "vast.xlsx").read_bytes(), b"PK\x03\x04cut", b"\x89PNG\0"], ids=range(3))
def test_a_file_that_is_no_usable_list_is_refused(data):
    with pytest.raises(DoorvaultError, match="save the list as"):
        text_of(data)


@pytest.mark.parametrize(
    ("header", "meanings"),
    [
        ("Member No.,Full Name,Last day,Group", "member name ends groups"),
        ("member_id,Surname,Forename,Valid From", "member last-name first-name starts"),
        ("Membership #,name,Fob 1,Fob 2", "member name fob fob"),
        ("ID,Employee number,Name,Expiry date (dd/mm/yyyy)", "member name ends"),
    ],
)
def test_usual_headers_are_understood(header, meanings):
    assert " ".join(read(f"{header}\nx,,,\n").columns.values()) == meanings


def test_a_header_that_could_mean_two_things_is_asked_about():
    with pytest.raises(UnclearColumns, match=r"Expiry.*Last day"):
        read("member,name,Expiry,Last day\n1,p01,,\n")
    with pytest.raises(MissingColumns, match=r"member numbers; there are No\., Name"):
        read("Our club, 2027\nNo.,Name\n1,p01\n")
    assert read("member,name,Status\n1,p01,Lapsed\n").lines[0][1]["suspended"] == "yes"
    with pytest.raises(UnclearColumns):
        read("member,name,Status\n1,p01,Lapsed\n2,p02,Honorary\n")


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "2027-09-05T23:59:00.000Z",
            "2027/9/5 0:00",
            "5-Sep-27",
            "Sun, 5th Sept 2027",
            "September 5, 2027 at 6:00 PM",
        ),
        *("05SEP2027", "20270905", "5 of September 27", "2027-Sep-05"),
    ],
)
def test_a_date_with_one_reading_needs_no_other(cell):
    assert DateColumn([cell]).read(cell) == "2027-09-05"


@pytest.mark.parametrize(
    ("cells", "stated", "expected"),
    [
        (["05/01/2027", "31/01/2027"], None, "2027-01-05"),
        (["05/01/2027", "", "1/31/27 11:59 PM"], None, "2027-05-01"),
        (["5.1.27", "13.1.27", "2027-05-01", "soon"], None, "2027-01-05"),
        (["05/05/2027"], None, "2027-05-05"),
        (["05/01/2027"], "month-first", "2027-05-01"),
        (["05/01/2027", "31/01/2027"], "month-first", "2027-01-05"),
        (["27-01-31"], "year-first", "2027-01-31"),
        (["05/01/2027", "2027-01-31", "06/06/2027"], None, "no other date in the column settles it"),
        (["05/01/2027", "31/01/2027", "01/31/2027"], "day-first", "mixes orders"),
        (["27-01-31"], None, "could be 2027-01-31 or 2031-01-27"),
        *(([cell], None, "not a date") for cell in ("31/12/99", "31/02/2027", "46418", "Jan 2027", "5 Jan", "never")),
    ],
)
def test_the_order_of_a_date_is_settled_by_its_column(cells, stated, expected):
    column = DateColumn(cells, stated)
    if expected[0].isdigit():
        assert column.read(cells[0]) == expected
    else:
        with pytest.raises(DoorvaultError, match=expected):
            column.read(cells[0])
