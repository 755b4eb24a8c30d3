"""``tightfit transport`` and ``tightfit images``."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from PIL import Image

from reference import data_file
from tightfit.cli.commands.transport import transport
from tightfit.cli.main import main

COSTS = "plant,a,b,supply\np,1,,5\nq,3,2,4\ndemand,3,4,\n"
PLACES = "name,x,before,after\nA,0,1,2\nB,1,2,3\nC,2,4,2\n"
COLOURS = {"red": (220, 20, 20), "green": (20, 220, 20), "$blue^$": (20, 20, 220)}


def run(*arguments, table=None):
    return CliRunner().invoke(main, list(map(str, arguments)), table, catch_exceptions=False)


def answer(*arguments, table=None):
    done = run(*arguments, "--json", table=table)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


def test_the_cannery():
    result = answer("transport", data_file("transport/dantzig_cannery.csv"), "--rate", 0.09)
    assert result["cost"] == result["certificate"]["objective"] == pytest.approx(153.675)
    assert result["demand_prices"] == pytest.approx(
        {"New-York": 0.225, "Chicago": 0.153, "Topeka": 0.126}
    )
    assert sum(result["surplus"].values()) == 50


def test_the_example_in_the_help_runs():
    table = re.search("printf '(.*)'", transport.help)[1].replace("\\n", "\n")
    assert "Total cost: 3\n" in run("transport", "-", table=table).stdout


@pytest.mark.parametrize(
    ("table", "cost"),
    [
        (COSTS, 11),
        (COSTS.replace("plant", "").replace("supply", "Supply").replace("demand", "DEMAND"), 11),
        (COSTS.replace(",", ";").replace(";1;", ";1,5;"), 12.5),
        (COSTS.replace("a,b", "10,20").replace("\np,", "\n1,").replace("\nq,", "\n2,"), 11),
        (COSTS.replace(",,5", ",inf,5"), 11),
        (PLACES, 3),
        ("x;y;supply;demand\n0,5;0;1;0\n3,5;4;0;1\n", 5),
        ("name,x,before,after\nA,0,1000000.3,1000000.1\nB,1,0.1,0.3\n", 0.2),
        ("name,x,before,after\nA,0,1,1\nB,1,2,2\n", 0),
        ("Name,Lon,Lat,Before,After\nA,5,0,2,0\nB,5,1,0,1\n", 6371.0088 * np.pi / 180),
    ],
)
def test_tables_of_both_kinds(table, cost, tmp_path):
    result = answer("transport", "-", "--plot", tmp_path / "plan.png", table=table)
    assert result["cost"] == pytest.approx(cost)
    assert result["certificate"]["status"] == "optimal"
    assert (tmp_path / "plan.png").read_bytes().startswith(b"\x89PNG")


def test_shipments_prices_and_surplus_are_printed():
    text = run("transport", "-", table=COSTS).stdout
    for pattern in r"q +b +4 +2 +8", "Total cost: 11", "surplus of 2 stays", r"\na +1\n", "optimal":
        assert re.search(pattern, text)


def test_columns_can_be_named():
    table = "e,n,shop,now,then\n0,0,A,2,0\n3,4,A,0,1\n"
    options = (
        "--coordinate e --coordinate n --name shop --before now --after then --metric manhattan"
    )
    shipment = answer("transport", "-", *options.split(), table=table)["shipments"][0]
    assert (shipment["source"], shipment["cost"]) == ("A (row 1)", 7)


def test_names_stay_as_typed(tmp_path):
    table = "name,x,before,after\n007,0,3,0\nNA,1,0,1\n=1+1,2,0,1\n$a^$,3,0,1\n"
    run("transport", "-", "-o", tmp_path / "out.csv", "--plot", tmp_path / "out.png", table=table)
    written = pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)
    assert set(written["source"]) == {"007"}
    assert written["destination"].tolist() == ["NA", "'=1+1", "$a^$"]


@pytest.mark.parametrize(
    ("table", "options", "status", "message"),
    [
        (COSTS.replace("3,4,\n", "3,9,\n"), "", 3, "above the supply"),
        (COSTS.replace("3,4,\n", "3,5,\n"), "", 3, "customer 'b'"),
        (COSTS.replace(",,5", ",far,5"), "", 2, "'far' for 'p'"),
        (COSTS.replace(",,5", ",1,"), "", 2, "supply of 'p' is blank"),
        (COSTS.replace(",,5", ",,-5"), "", 2, "negative"),
        (COSTS.replace("q,", "p,"), "", 2, "'p' twice"),
        (COSTS, "--metric manhattan", 2, "list of places"),
        (COSTS, "--rate nan", 2, "--rate"),
        (COSTS, "--plot plan.doc", 2, ".png"),
        (PLACES.replace("4,2", "4,9"), "", 3, "above the 7"),
        (PLACES.replace("B,1", "B,"), "", 2, "x is blank or infinite for 'B'"),
        (PLACES, "--before nope", 2, "no column 'nope'"),
        ("a,b\n1,2\n", "", 2, "supply column and a demand row"),
    ],
)
def test_bad_tables_are_explained(table, options, status, message):
    done = run("transport", "-", *options.split(), table=table)
    assert done.exit_code == status
    assert message in done.stderr


@pytest.fixture
def album(tmp_path):
    rng = np.random.default_rng(0)
    for name, colour in COLOURS.items():
        (tmp_path / "album" / name).mkdir(parents=True)
        for k in range(4):
            pixels = np.uint8(colour + rng.integers(-20, 20, (8, 12, 3)))
            Image.fromarray(pixels).save(tmp_path / "album" / name / f"{k}.png")
    Image.new("RGB", (5, 5), (0, 90, 0)).save(tmp_path / "new.png")
    return tmp_path / "album"


def test_pictures_are_grouped_by_colour(album):
    result = answer("images", album, "--map", album.parent / "map.png")
    groups = pd.DataFrame(result["pictures"]).groupby("group")["label"].nunique()
    assert groups.tolist() == [1, 1, 1]
    assert (result["accuracy"], result["chance"]) == (1, pytest.approx(1 / 3))
    assert Image.open(album.parent / "map.png").convert("RGB").getextrema()[0][0] < 50
    assert answer("images", album, "--groups", 2)["groups"] == 2


def test_the_nearest_pictures_leave_out_the_given_one(album):
    found = answer("images", album, "--like", album / "red/0.png", "-n", 3)["pictures"]
    assert {row["file"] for row in found} == {"red/1.png", "red/2.png", "red/3.png"}


def test_new_pictures_are_classified(album):
    assert re.search(
        r"new.png +green", run("images", album, "--classify", album.parent / "new.png").stdout
    )
    (album.parent / "new.png").rename(album / "new.png")
    assert re.search(r"new.png +green", run("images", album).stdout)


def test_leave_one_out_does_not_let_a_picture_vote_for_itself(tmp_path):
    for name, colour in COLOURS.items():
        (tmp_path / name).mkdir()
        Image.new("RGB", (2, 2), colour).save(tmp_path / name / "only.png")
    assert answer("images", tmp_path)["accuracy"] == 0


def test_unreadable_files_are_named_and_skipped(album):
    (album / "cut.png").write_bytes((album / "red/0.png").read_bytes()[:90])
    (album / "notes.txt").write_text("flowers")
    done = run("images", album, "-o", album.parent / "groups.csv")
    assert "cut.png" in done.stderr
    assert "notes.txt" in done.stderr
    assert len(pd.read_csv(album.parent / "groups.csv")) == 12


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_few_grey_pictures_form_one_group(count, tmp_path):
    for k in range(count):
        Image.new("I;16", (4, 4), 40_000).save(tmp_path / f"{k}.png")
    assert answer("images", tmp_path, "--map", tmp_path / "map.png")["groups"] == 1


def test_bad_folders_are_explained(album, tmp_path):
    (tmp_path / "empty").mkdir()
    for arguments, message in [
        ([tmp_path / "empty"], "no picture"),
        ([album, "--groups", 13], "only 12 pictures"),
        ([album / "red", "--classify", tmp_path / "new.png"], "two subfolders"),
        ([album, "--like", __file__], "not a picture"),
    ]:
        done = run("images", *arguments)
        assert done.exit_code == 2
        assert message in done.stderr


def test_hue_tells_flowers_apart_better_than_chance():
    result = answer("images", data_file("images/flowers"))
    # Three standard errors of a guess on 150 pictures.
    assert result["accuracy"] > result["chance"] + 3 * np.sqrt(0.2 * 0.8 / 150)


@pytest.mark.parametrize(
    ("table", "cost"),
    [
        (PLACES + "Total,3,7,7\n", 3),
        (PLACES + "Grand total,,7,7\n", 3),
        (PLACES.replace("A,", "Total,,7,7\nA,"), 3),
        (PLACES.replace("C,", "Total,"), 3),  # A place of that name.
        (COSTS + "Total,4,2,9\n", 11),
        ("supply,b,a,plant\n5,,1,p\n4,2,3,q\n,4,3,demand\n", 11),
        ("plant,a,b,supply,Remarks\np,1,,5,old\nq,3,2,4,\ndemand,3,4,,rough\n", 11),
        ("name,kind,x,supply,demand\nA,supply,0,2,0\nB,demand,3,0,2\n", 6),
    ],
)
def test_totals_remarks_and_the_order_of_columns_change_nothing(table, cost):
    result = answer("transport", "-", table=table)
    assert result["cost"] == cost
    assert sum(result["surplus"].values()) <= 2


def test_a_latitude_out_of_range_names_its_place():
    done = run("transport", "-", table="name,lat,lon,before,after\nA,0,0,0,1\nB,120,9,1,0\n")
    assert done.exit_code == 2
    assert "lat is beyond 90 degrees for 'B'" in done.stderr
