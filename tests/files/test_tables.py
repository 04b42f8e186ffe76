import numpy as np
import pytest

from spinperc.files.tables import read_tables
from spinperc_core.errors import InputError

ROWS = [[8, 2.25, 0.61, 0.002], [8, 2.3, -0.5, 0.003], [16, 2.25, 0.62, 0.001]]
PLAIN = "8 2.25 0.61 0.002\n8 2.3 -0.5 0.003\n16 2.25 0.62 0.001\n"
CSV = PLAIN.replace(" ", ",")


def rearranged(header, *order):
    rows = ([[*row, 7][i] for i in order] for row in ROWS)
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.fixture
def table(tmp_path):
    def write(text, name="table.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


SPELLINGS = {
    "spaces": PLAIN,
    "tabs": "L\tT (K)\tBinder ratio\tstd. error\n" + PLAIN.replace(" ", "\t"),
    "spaced commas": PLAIN.replace(" ", " , "),
    "decimal commas": "L;x;y;error\n" + PLAIN.replace(" ", ";").replace(".", ","),
    "decimal commas, spaces": PLAIN.replace(".", ","),
    "quoted decimal commas": "".join(
        ",".join(f'"{v}"'.replace(".", ",") for v in row) + "\n" for row in ROWS
    ),
    "spreadsheet": "\ufeffRun 3,,,\r\n,,,\r\nL,x,y,error\r\n" + CSV.replace("\n", ",\r\n,,,\r\n"),
    "comments": "# ['loop.py', '../L128/']\n" + PLAIN.replace("\n", " # ok\n% no\n\n"),
    "old Mac": PLAIN.replace("\n", "\r"),
    "Fortran": PLAIN.replace("0.002", "0.2D-02").replace("-0.5", "−0.5"),
    "any order": rearranged("ERROR,Y,l,X", 3, 2, 0, 1),
    "physics names": rearranged("T,L,dU,U", 1, 0, 3, 2),
    "header in a comment": rearranged("# p size P_err P_wrap", 1, 0, 3, 2),
    "row index": rearranged(",size,beta,binder,binder_err", 4, 0, 1, 2, 3),
    "extra column": rearranged("L,n,x,y,err", 0, 4, 1, 2, 3),
    "remarks": "L,T,U,error,note\n" + CSV.replace("\n", ",ok\n"),
    "aligned header": rearranged("#  L   T   std error   Binder ratio", 0, 1, 3, 2),
    "listed header": rearranged("# columns: L x err y", 0, 1, 3, 2),
    "unknown names": rearranged("a,b,c,d", 0, 1, 2, 3),
    "joined": "L,x,y,error\n" + CSV.replace("\n16", "\nL,x,y,error\n16"),
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_same_table(table, text):
    np.testing.assert_array_equal(read_tables([table(text)]).T, ROWS)


def test_the_size_may_be_in_the_name(table):
    small = table("2.25 0.61 0.002\n2.3 -0.5 0.003", "run2_L8.dat")
    large = table("err;T;U\n0,001;2,25;0,62", "binder-size=16.csv")
    np.testing.assert_array_equal(read_tables([small, large]).T, ROWS)
    with pytest.raises(InputError, match="given twice"):
        read_tables([small, small])
    with pytest.raises(InputError, match="L is 3, and 16 in the name"):
        read_tables([table("3 0.5 0.01 2000", "L16.txt")])


def test_columns_settle_what_the_header_cannot(table):
    path = table(rearranged("L,T,m,U,U_err", 0, 1, 4, 2, 3))
    with pytest.raises(InputError, match=r"do not settle y; .*--columns"):
        read_tables([path])
    for columns in (["l", "T", "U", "u_err"], ["1", "2", "4", "-1"]):
        np.testing.assert_array_equal(read_tables([path], columns).T, ROWS)
    with pytest.raises(InputError, match="no column 'V'; its columns are L, T"):
        read_tables([path], ["L", "T", "V", "5"])


REFUSALS = {
    "typo in the first row": (PLAIN.replace("0.61", "O.61"), "line 1: y is 'O.61'"),
    "no numbers in the first row": (CSV.replace("2.25,0.61,0.002", "-,-,-"), "line 1: x is '-'"),
    "spreadsheet error": (CSV.replace("16", "#REF!"), "line 3: L is '#REF!'"),
    "nan": (PLAIN.replace("-0.5", "nan"), "line 2: y is 'nan'"),
    "gap": (CSV.replace("-0.5", ""), "line 2: y is ''"),
    "short row": (PLAIN.replace(" -0.5", ""), "line 2: it has 3 values"),
    "negative error": (PLAIN.replace("0.003", "-0.003"), "line 2: the error -0.003 is negative"),
    "T first": (rearranged("", 1, 0, 2, 3), "L is 2.25, which is not a size"),
    "no size": (rearranged("", 1, 2, 3), "L in the file's name"),
    "two observables": (rearranged("L,T,U,chi", 0, 1, 2, 3), "do not settle y"),
    "two for each size": ("T,U_8,chi_8,U_16,chi_16\n1,2,3,4,5\n", "'chi_8' is not the one y"),
    "a size short": ("T L=8 L=16 L=32\n1 2 3 4\n2 3 4\n", "line 3: it has 3 values"),
    "five columns": (rearranged("", 0, 1, 2, 3, 4), "--columns"),
    "thousands": (PLAIN.replace(" ", ";").replace("0.62", "1,234"), "line 3: .*one decimal mark"),
    "commas twice": (CSV.replace(".", ","), "7 of them"),
    "prose": ("no numbers here\n", "no rows of numbers"),
}


@pytest.mark.parametrize(("text", "message"), REFUSALS.values(), ids=REFUSALS)
def test_bad_tables_are_refused_with_the_place(table, text, message):
    with pytest.raises(InputError, match=f"table.txt: .*{message}"):
        read_tables([table(text)])


GRID = [[8, 2.25, 0.6], [16, 2.25, 0.7], [32, 2.25, 0.8], [8, 2.3, 0.5], [32, 2.3, 0.3]]
WITHOUT_ERRORS = {
    "long": "L,T,U\n" + "".join(",".join(map(str, row)) + "\n" for row in GRID),
    "no header": "".join(" ".join(map(str, row)) + "\n" for row in GRID * 2),
    "wide": "T,L=8,L=16,L=32\n2.25,0.6,0.7,0.8\n2.3,0.5,,0.3\n",
    "wide, in a comment": "# T U4_L8 U4_L16 U4_L32\n2.25 0.6 0.7 0.8\n2.3 0.5 nan 0.3\n",
    "wide, x last": "L=32,L=8,L=16,note,T\n0.8,0.6,0.7,ok,2.25\n0.3,0.5,,ok,2.3\n",
    "wide, a short row first": "T,L=8,L=32,L=16\n2.3,0.5,0.3,\n2.25,0.6,0.8,0.7\n",
    "pivoted": "T;8;16;32\n2,25;0,6;0,7;0,8\n2,3;0,5;;0,3\n",
    "a row for each size": "L,2.25,2.3,2.35\n8,0.6,0.5\n16,0.7\n32,0.8,0.3\n",
}


@pytest.mark.parametrize("text", WITHOUT_ERRORS.values(), ids=WITHOUT_ERRORS)
def test_wide_tables_and_those_with_no_errors(table, text):
    np.testing.assert_array_equal(np.unique(read_tables([table(text)]).T, axis=0), sorted(GRID))


@pytest.mark.parametrize("header", ["T,U8,dU8,U16,dU16", "p,L = 8,error,L = 16,error"])
def test_a_wide_table_with_errors(table, header):
    path = table(f"{header}\n2.25,0.61,0.002,0.62,0.001\n2.3,-0.5,0.003,,\n")
    np.testing.assert_array_equal(np.unique(read_tables([path]).T, axis=0), ROWS)


def test_files_named_by_their_sides(table):
    paths = [table("2.25 0.6\n", "8x8.dat"), table("2.25 0.7\n", "run2_16x16x16.dat")]
    np.testing.assert_array_equal(read_tables(paths).T, GRID[:2])
    with pytest.raises(InputError, match="L in the file's name"):
        read_tables([table("2.25 0.6\n", "8x16.dat")])
    with pytest.raises(InputError, match=r"only one of it and .* has errors"):
        read_tables([paths[0], table("2.25 0.7 0.1\n", "L16.dat")])
