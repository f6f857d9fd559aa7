"""Data files and sheets, as people, Windows and spreadsheets save them."""

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook
from scipy import stats

from symstat import InputError, Model, report
from symstat.api import files
from symstat.sheet import read_sheet, solve_problem

VALUES = [1.5, 2.25, -4]
PROBLEM = '[[problem]]\nname = "Café"\nmodel = "Poisson(m)"\nask = ["mle"]\n'


@pytest.fixture(scope="module")
def normal():
    return Model("Normal(mu, 1)", verify=False)


def saved(folder, content, name="data.csv"):
    (path := folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def workbook(folder, *sheets):
    book = Workbook()  # its first sheet stays empty
    for rows in sheets:
        page = book.create_sheet()
        for row in rows:
            page.append(row)
    book.save(path := folder / "data.xlsx")
    return path


def solved(path):
    return [r for p in read_sheet(path)["problem"] for r in solve_problem(p, path.parent).results]


@pytest.mark.parametrize(
    "text",
    [
        "1.5\r2.25\r−4",
        "\ufeffid,X\r\n1,1.5\r\n2,2.25\r\n3,-4\r\n",
        "sep=;\nx;who\n1,5;Zoë\n2,25;Al\n-4;Di\n",
        "x\twho\n1.5\ta, b\n2.25\tc\n-4\td, e\n",
        "Lab 3, 2024,\n,\n\nid,x\n1,1.5\n,\n2,2.25\n3,-4\n,\n",
        "# scale 2\nweight (kg)\n1.5\n# after lunch\n2.25\n-4\n",
        '"id"," x " \n"1","1.5" \n"2","2.25"\n"3","-4.0E+00"\n',
        "#,x\n#1,1.5\n#2,2.25\n#3,-4\n",
        "x,note\n1.5,a\n2.25,b\n-4,late; wet\n",
        'x,note\n1.5,"two\nlines"\n2.25,\n-4,\n',
    ],
)
def test_every_row_is_read(tmp_path, text):
    assert files.read_table(saved(tmp_path, text), {"x": "x"}).columns == {"x": VALUES}


def test_other_cells_tell_a_decimal_comma_from_thousands(tmp_path):
    assert files.read_table(saved(tmp_path, "id;x\n1;1,125\n2;2,5\n"), {"x": "x"}).columns == {"x": [1.125, 2.5]}


@pytest.mark.parametrize(
    "content, words",
    [
        ("Title\n\nid,x\n1,2\n\n2,\n", "row 6"),
        ("x\n1\n#DIV/0!\n", "row 3"),
        ('x\n1\n""\n3\n', "row 3"),
        ("weight\nNA\n1\n3\n", "row 2"),
        ("weight\n<0.5\n1\n3\n", "row 2"),
        ("1.5kg\n1\n3\n", "row 1"),
        ('x,note\n1,"open\n3,b\n5,c\n', "row 2"),
        ('id,x\n1,"1,200"\n2,7\n', "row 2"),
        ("id;x\n1;3,5\n2;1.200\n", "row 3"),
        ("x,count\n1,2\n2,0.5\n", "row 3"),
        ("x,x\n1,2\n", "same name"),
        ("height,weight\n1,2\n", "`weight`"),
        ("x\n", "no rows"),
        ("", "no rows"),
        ("x,who\n1,Zoë\n".encode("cp1252"), "CSV UTF-8"),
        ("x\n1\n".encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(normal, tmp_path, content, words):
    result = normal.mle(data=saved(tmp_path, content))
    assert result.status == "error" and words in result.reason


def test_a_file_over_the_limit_is_refused(normal, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LARGEST_FILE", 3)
    assert "limit" in normal.mle(data=saved(tmp_path, "1\n2\n")).reason


def test_a_column_is_chosen_by_name(normal, tmp_path):
    rows = [["Lab 3"], [], ["x", "Größe"], [7, 1], [], [8, "2"], [9, 6.0]]
    text = "\n".join("\t".join(map(str, row)) for row in rows)
    frame = pd.DataFrame({"x": [7, 8, 9], "Größe": [1, 2, 6]})
    for data in (workbook(tmp_path, rows), saved(tmp_path, text, "my data.TSV"), frame):
        assert normal.mle(data=data, column="größe").value == {"mu": 3}


@pytest.mark.parametrize(
    "sheets, words",
    [
        ([[["Lab 3"], [], ["x"], [1], ["n/a"]]], "row 5"),
        ([[["id", "x"], [1, 2], [2, "=B2*2"]]], "row 3"),
        ([[["x"], [1]], [["x"], [2]]], "2 sheets"),
    ],
)
def test_a_doubtful_workbook_is_refused_with_the_cause(normal, tmp_path, sheets, words):
    assert words in normal.mle(data=workbook(tmp_path, *sheets)).reason


def test_a_damaged_workbook(normal, tmp_path):
    assert "Excel" in normal.mle(data=saved(tmp_path, "x\n1\n", "data.xlsx")).reason


def test_a_frequency_table_stands_for_its_observations(tmp_path):
    model = Model("Poisson(m)", verify=False)
    text, book = "Goals,Frequency\n0,3\n1,0\n4,1\n", [["x", "count"], [0, 3], [4, 1]]
    for data in (saved(tmp_path, text), workbook(tmp_path, book), {0: 3, 4: 1}, "0: 3, 4: 1"):
        assert model.mle(data=data).value == {"m": 1} and model.fisher(data=data, at="m=2").value["m,m"] == 2
    assert "row 3" in model.mle(data=saved(tmp_path, "x,count\n0,30\n1.5,2\n")).reason


@pytest.mark.parametrize(
    "change",
    [
        lambda t: "\ufeff" + t.replace("\n", "\r\n"),
        lambda t: t.replace(" =", "\u00a0="),
        lambda t: t.replace("ask", "Ask"),
    ],
)
def test_a_sheet_finds_its_data_however_it_is_saved(tmp_path, change):
    saved(tmp_path, "x\n1\n3\n")
    (result,) = solved(saved(tmp_path, change(PROBLEM + 'data = "data.csv"'), "sheet.toml"))
    assert result.value == {"m": 2}


@pytest.mark.parametrize(
    "content, words",
    [
        (PROBLEM.encode("cp1252"), "UTF-8"),
        (PROBLEM.replace('"mle"', "“mle”"), "straight quotes"),
        (PROBLEM + "n = " + "9" * 5000, "TOML"),
        (PROBLEM + "data = " + "[" * 20000, "TOML"),
        ("", "no problem"),
    ],
    ids=["cp1252", "curly quotes", "long number", "deep list", "empty"],
)
def test_a_sheet_that_cannot_be_read_says_why(tmp_path, content, words):
    with pytest.raises(InputError, match=words):
        read_sheet(saved(tmp_path, content, "sheet.toml"))


@pytest.mark.parametrize(
    "bad, words",
    [
        ('ask = "mle"', "`model`"),
        ('model = "Poisson(m"\nask = "mle"', "not closed"),
        ('model = "Poisson(m)"\nask = []', "empty"),
        ('model = "Poisson(m)"\nask = "mle"\ndata = "absent.csv"', "absent.csv"),
        ('model = "Poisson(m)"\nask = "mle"\ndata = "a\\u0000"', "cannot be read"),
        ('model = "Poisson(m)"\nask = "mle"\ntimeout = "long"', "`timeout`"),
        ('model = "Poisson(m)"\nask = "mle"\nstatement = "Find $\\theta$."', "'single'"),
        ('model = "Poisson(m)"\nask = { find = "fisher", mine = "\\frac{n}{m}" }', "'single'"),
    ],
)
def test_a_bad_problem_costs_only_itself(tmp_path, bad, words):
    first, second = solved(saved(tmp_path, f"[[problem]]\n{bad}\n{PROBLEM}", "sheet.toml"))
    assert first.status == "error" and words in first.reason and second.status == "solved"


def test_a_report_from_python_never_overwrites_its_data(tmp_path):
    (path := tmp_path / "d.txt").write_text("1\n2\n")
    with pytest.raises(InputError, match="is an input"):
        report([Model("Poisson(m)").mle(data=path)], path)
    assert path.read_text() == "1\n2\n"


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_long_file_is_read_as_a_short_one_is(separator, tmp_path):
    rows = [f"{i}{separator}{i % 7 + 1}" for i in range(1000)]
    (path := tmp_path / "long.csv").write_text("\n".join(["A title", f"id{separator}x", *rows, ""]))
    assert Model("Poisson(t)").mle(data=path).value["t"] == pytest.approx(sum(i % 7 + 1 for i in range(1000)) / 1000)
    for cell in ("NA", "nan", "-1"):
        path.write_text("\n".join([f"id{separator}x", *rows[:900], f"900{separator}{cell}", *rows[901:]]))
        assert "row 902" in Model("Poisson(t)").mle(data=path).reason


def test_a_numerical_mle_of_a_long_sample_is_that_of_all_of_it():
    x = np.random.default_rng(0).gamma(2, 1, 50_000)
    assert Model("Gamma(a, b)").mle(data=x).value["a"] == pytest.approx(stats.gamma.fit(x, floc=0)[0], rel=1e-6)
