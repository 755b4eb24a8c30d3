import gzip
import json
import sys
from xml.etree import ElementTree

import gemmi
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation
from sklearn.datasets import dump_svmlight_file

import graphical_reference as ref
from reference import data_file
from tightfit import GraphicalLasso, GraphicalLassoCV, SparseDiscriminant, read_table
from tightfit.cli.main import main
from tightfit.features.protein import Structure
from tightfit.features.residue_graph import residue_graph
from tightfit.files.structure import read_structure

NAMES = ["=1+1", 'a<&"b', "$\\bad$", "c\x1b[2J"]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, status=0, **options):
    done = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
    assert done.exit_code == status, done.output
    return done


def as_json(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


def helix(count=16):
    turn = np.radians(100) * np.arange(count)
    return np.column_stack([2.3 * np.cos(turn), 2.3 * np.sin(turn), 1.5 * np.arange(count)])


def tumbling(shapes):
    """Turn and shift each model at random."""
    rng = np.random.default_rng(1)
    turns = Rotation.from_quat(rng.standard_normal((len(shapes), 4))).as_matrix()
    return shapes @ turns + rng.uniform(-50, 50, (len(shapes), 1, 3))


def ensemble():
    """Residues 3 and 12 move together, and all others alone."""
    moves = 0.3 * np.random.default_rng(0).standard_normal((60, 16, 3))
    moves[:, 11] = moves[:, 2] + 0.2 * moves[:, 11]
    return helix() + moves


def atom(number, point, record="ATOM", residue="ALA", chain="A", place=" ", insertion=" "):
    where = "".join(f"{x:8.3f}" for x in point)
    label = f"{place}{residue:>3} {chain}{number:4d}{insertion}"
    return f"{record:6}{number:5d}  CA {label}   {where}  1.00  0.00           C\n"


def pdb(models):
    bodies = ("".join(atom(j + 1, point) for j, point in enumerate(each)) for each in models)
    return "".join(f"MODEL {k + 1:8d}\n{body}ENDMDL\n" for k, body in enumerate(bodies)) + "END\n"


def test_a_table_is_standardised_and_its_edges_are_written():
    result = as_json("graph", "example:wine", "--alpha", 0.1, "-o", "edges.csv")
    assert result["certificate"]["objective"] == pytest.approx(8.645434, abs=1e-5)
    assert (result["rows_used"], result["observed"], len(result["nodes"])) == (178, True, 13)
    pd.testing.assert_frame_equal(pd.read_csv("edges.csv"), pd.DataFrame(result["edges"]))


def test_alpha_is_chosen_by_either_criterion():
    expected = GraphicalLassoCV(criterion="ebic").fit(ref.wine()).alpha_
    assert as_json("graph", "example:wine")["alpha"] == pytest.approx(expected)
    done = run("graph", "example:wine", "--criterion", "cv", "--top", 1)
    assert "cross-validation" in done.stdout
    assert "total_phenols  flavanoids" in done.stdout
    assert "proline" not in done.stdout


def test_a_covariance_file_gives_the_graph_of_its_rows():
    read_table("example:wine").drop(columns="target").cov().to_csv("S.csv")
    options = "--alpha", 0.1, "--drop", "ash"
    given = as_json("graph", "S.csv", "--kind", "covariance", *options)["certificate"]
    measured = as_json("graph", "example:wine", *options)["certificate"]
    assert given["objective"] == pytest.approx(measured["objective"])


def test_a_sparse_file_gives_the_graph_of_its_dense_twin():
    X = np.round(4 * ref.chain(40, 5)).clip(0)
    dump_svmlight_file(X, np.zeros(40), "rows.svm", zero_based=False)
    pd.DataFrame(X, columns=list("abcde")).to_csv("rows.csv", index=False)
    thin, full = (as_json("graph", name)["certificate"] for name in ("rows.svm", "rows.csv"))
    assert thin["objective"] == pytest.approx(full["objective"])


def test_gaps_text_and_constant_columns_are_counted():
    frame = pd.DataFrame(ref.chain(30, 3), columns=list("abc")).assign(site="x", dose=1)
    frame.loc[4, "a"] = np.nan
    notes = run("graph", "-", input=frame.to_csv(index=False)).stderr
    for part in "1 missing number", "not numeric: site", "constant: dose":
        assert part in notes
    assert as_json("graph", "-", "--alpha", 0, input=frame.to_csv(index=False))["rows_used"] == 29


def test_names_stay_text_everywhere():
    frame = pd.DataFrame(ref.chain(80, 4), columns=NAMES)
    frame.to_csv("table.csv", index=False)
    assert "\x1b" not in run("graph", "table.csv", "-o", "edges.csv", color=True).output
    assert "'=1+1" in set(pd.read_csv("edges.csv")["source"])
    edges = as_json("graph", "table.csv", "-o", "edges.graphml")["edges"]
    root = ElementTree.parse("edges.graphml")
    assert [node.get("id") for node in root.findall(".//{*}node")][:3] == NAMES[:3]
    written = [float(edge[0].text) for edge in root.findall(".//{*}edge")]
    assert written == [edge["partial_correlation"] for edge in edges]
    ax = Figure().subplots()
    GraphicalLasso(0.1).fit(frame[NAMES[:3]]).plot(ax, groups={NAMES[0]: NAMES[2]})
    ax.figure.savefig("graph.png")
    assert [text.get_text() for text in ax.texts] == NAMES[:3]


@pytest.mark.parametrize("columns", [3, 70])
def test_a_graph_without_edges_and_a_path_can_be_drawn(columns):
    model = GraphicalLassoCV(alphas=[99], criterion="ebic").fit(ref.chain(9, columns))
    left, right = Figure().subplots(1, 2)
    assert len(model.plot(left).collections[0].get_segments()) == 0
    assert model.path_.plot(right).lines[0].get_ydata().tolist() == [0]


@pytest.mark.parametrize(
    ("arguments", "text", "status", "message"),
    [
        ([], "a\n1\n2\n", 2, "2 numeric columns"),
        ([], "a,b\n1,5\n2,5\n", 2, "constant: b"),
        ([], "a,b\n1,2\n3,inf\n4,1\n", 2, "'b' is infinite"),
        (["--alpha", 0], "a,b\n1,2\n2,4\n4,8\n", 3, "singular"),
        (["--alpha", "nan"], "a,b\n1,2\n2,4\n4,7\n", 2, "alpha"),
        (["--alpha", 1, "--criterion", "cv"], "", 2, "one or the other"),
        (["--drop", "c"], "a,b\n1,2\n2,4\n", 2, "no column 'c'"),
        (["--kind", "covariance"], "a,b\n1,0\n0,1\n", 2, "Give --alpha"),
        (["--kind", "covariance", "--alpha", 1], "a,b\n1,2\n2,1\n", 2, "indefinite"),
        (["--kind", "coordinates"], "a,b\n1,2\n2,1\n", 2, "x, y and z"),
        (["--kind", "structure"], "a,b\n1,2\n", 2, "no C-alpha"),
        (["--kind", "structure"], "data_x\nloop_\n_a.b\n'", 2, "not a sound"),
        (["--kind", "structure", "--chain", "Z"], pdb([helix()]), 2, "no protein chain 'Z'"),
        (["--kind", "structure", "--cutoff", 1], pdb([helix()]), 2, "Raise the cutoff"),
        (["-o", "no/such/folder.csv"], "a,b\n1,2\n2,4\n4,7\n", 2, "Cannot write"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_input_ends_with_its_cause(arguments, text, status, message):
    assert message in run("graph", "-", *arguments, input=text, status=status).stderr


def test_a_missing_extra_gives_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "gemmi", None)
    assert "tightfit[protein]" in run("graph", "any.pdb", status=2).stderr


def test_superposing_removes_rigid_motion_but_never_mirrors():
    names, shapes = list("abcdefghijklmnop"), ensemble()
    still, moved = (Structure(names, each).fluctuations() for each in (shapes, tumbling(shapes)))
    np.testing.assert_allclose(moved.T @ moved, still.T @ still, atol=1e-6)
    assert not Structure(names, tumbling(np.array([helix()] * 3))).is_ensemble()
    assert Structure(names, np.array([helix(), -helix()])).is_ensemble()


@pytest.mark.parametrize("criterion", ["ebic", "cv"])
def test_superposing_does_not_link_residues_that_move_alone(criterion):
    points = 10 * np.random.default_rng(0).standard_normal((30, 3))
    shapes = tumbling(points + 0.3 * np.random.default_rng(1).standard_normal((300, 30, 3)))
    model = residue_graph(Structure(list(map(str, range(30))), shapes), criterion=criterion)
    assert (model.edges()["partial_correlation"].abs() < 0.15).all()


def test_the_elastic_covariance_inverts_the_contacts_of_each_body():
    points = np.vstack([helix(), helix(9) + 100])
    near = np.linalg.norm(points[:, None] - points, axis=2) <= 8
    expected = np.linalg.pinv(np.diag(near.sum(axis=1)) - near, rcond=1e-10)
    structure = Structure(list(map(str, range(25))), points[None])
    np.testing.assert_allclose(structure.elastic_covariance(), expected, atol=1e-12)


@pytest.mark.parametrize("name", ["a.pdb", "a.PDB.gz", "a.cif", "a.cif.gz", "frames.pdb"])
def test_an_ensemble_shows_the_residues_that_move_together(name, tmp_path):
    text = pdb(tumbling(ensemble()))
    if "cif" in name:
        (structure := gemmi.read_pdb_string(text)).setup_entities()
        text = structure.make_mmcif_document().as_string()
    elif "frames" in name:
        text = "".join(
            line for line in text.replace("ENDMDL", "END").splitlines(True) if line[0] != "M"
        )
    (tmp_path / name).write_bytes(gzip.compress(text.encode()) if "gz" in name else text.encode())
    result = as_json("graph", name, *["--criterion", "cv"] * ("gz" in name))
    assert (result["source"], result["observed"], result["rows_used"]) == ("ensemble", True, 60)
    assert [result["edges"][0][end] for end in ("source", "target")] == ["A:ALA3", "A:ALA12"]


@pytest.mark.parametrize("copies", [1, 3])
def test_one_structure_is_said_to_be_no_observation(copies, tmp_path):
    (tmp_path / "one.pdb").write_text(pdb(tumbling(np.array([helix()] * copies))))
    assert "not an observation" in run("graph", "one.pdb", "-o", "one.graphml").stdout
    assert "not an observation" in (tmp_path / "one.graphml").read_text()
    assert as_json("graph", "one.pdb")["observed"] is False


def test_each_amino_acid_is_read_once_and_nothing_else(tmp_path):
    points = helix()
    lines = [
        atom(1, points[0], place="A"),
        atom(1, points[9], place="B"),
        atom(2, points[1], "HETATM", "MSE"),
        atom(2, points[2], residue="HIE", insertion="A"),
        atom(1, points[3], chain="B"),
        atom(7, points[4], "HETATM", "CA"),
        atom(8, points[5], "HETATM", "SAH"),
    ]
    first = "".join([*lines, atom(2, points[6], chain="B")])
    text = f"MODEL        1\n{first}ENDMDL\nMODEL        2\n{''.join(lines)}ENDMDL\n"
    (tmp_path / "odd.pdb").write_text(text)
    structure = read_structure("odd.pdb")
    assert structure.residues == ["A:ALA1", "A:MSE2", "A:HIE2A", "B:ALA1"]
    np.testing.assert_allclose(structure.coordinates, [points[:4]] * 2, atol=1e-3)
    assert "1 residue" in structure.notes[0]
    assert len(read_structure("odd.pdb", ["A"]).residues) == 3


@pytest.mark.parametrize(
    ("name", "residues"), [("4Q21.pdb", 168), ("transducin_ca.csv", 305), ("hivp_md_ca.csv", 198)]
)
def test_real_proteins_give_certified_networks(name, residues):
    result = as_json(
        "graph", data_file(f"graphical/{name}.gz"), *["--kind", "coordinates"] * ("csv" in name)
    )
    assert (len(result["nodes"]), result["certificate"]["status"]) == (residues, "optimal")
    assert len(result["edges"]) > residues


def test_lda_gives_the_estimators_rule_in_the_files_units():
    frame = read_table("example:breast_cancer")
    model = SparseDiscriminant(0.1).fit(frame.drop(columns="target"), frame["target"])
    result = as_json("fit", "example:breast_cancer", "--model", "lda", "--alpha", 0.1)
    np.testing.assert_allclose(list(result["coefficients"].values()), model.coef_[0])
    assert result["intercept"] == pytest.approx(model.intercept_[0])


def test_lda_chooses_alpha_for_several_classes_with_gaps():
    frame = read_table("example:iris")
    frame.iloc[::9, 0] = np.nan
    arguments, text = (
        ("fit", "-", "--target", "target", "--model", "lda"),
        frame.to_csv(index=False),
    )
    result = as_json(*arguments, input=text)
    assert list(result["coefficients"]) == result["classes"] == sorted(set(frame["target"]))
    assert result["training_accuracy"] > 0.95
    assert "Brier" in run(*arguments, input=text).stdout


@pytest.mark.parametrize("named", [True, False])
def test_a_row_of_totals_makes_no_edges(named):
    table = pd.DataFrame(np.random.default_rng(0).normal(10, 1, (30, 3)), columns=list("abc"))
    wanted = as_json("graph", "-", "--alpha", 0.1, input=table.to_csv(index=False))
    table = table.rename(index="case {}".format)
    table.loc["Total"] = table.sum()
    found = as_json("graph", "-", "--alpha", 0.1, input=table.to_csv(index=named))
    assert found["edges"] == wanted["edges"]
    assert "Dropped the last row, which totals the others." in found["notes"]


@pytest.mark.parametrize(
    "text",
    [
        ",a,b,c\na,1,,\nb,0.5,1,\nc,0.2,0.1,1\n",
        "a,b,c\n1,0.5,0.2\n,1,0.1\n,,1\n",
        ",a,b,c\nc,0.2,0.1,1\na,1,0.5,0.2\nb,0.5,1,0.1\n",
    ],
)
def test_a_covariance_may_be_a_triangle_or_have_its_rows_in_any_order(text):
    whole = "a,b,c\n1,0.5,0.2\n0.5,1,0.1\n0.2,0.1,1\n"
    command = "graph", "-", "--kind", "covariance", "--alpha", 0.05
    assert as_json(*command, input=text)["edges"] == as_json(*command, input=whole)["edges"]


def test_a_covariance_is_not_taken_for_rows():
    for text in "a,b,c\n1,0.5,0.2\n0.5,1,0.1\n0.2,0.1,1\n", "a,b,c\n1,,\n0.5,1,\n0.2,0.1,1\n":
        assert "--kind covariance" in run("graph", "-", input=text, status=2).stderr


def test_the_word_total_does_not_cost_a_column_of_numbers():
    text = "a,b,c\n1,2,3\n3,1,4\n2,5,7\n7,1,8\nTotal,9,22\n"
    assert "data row 5 has 'Total'" in run("graph", "-", input=text, status=2).stderr


@pytest.mark.parametrize("model", ["lda", "svm", "linear-svm"])
def test_a_quantity_is_not_taken_for_classes(model):
    done = CliRunner().invoke(main, ["fit", "example:diabetes", "--model", model])
    assert done.exit_code == 2
    assert "looks like a quantity" in done.stderr
