import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from click.testing import CliRunner
from sklearn import linear_model
from sklearn.impute import SimpleImputer
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.genmod import families

from reference import Reference, data_file
from tightfit.cli.main import main


@pytest.fixture
def houses():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "area": rng.normal(90, 20, 80).round(1),
            "rooms": rng.integers(1, 6, 80),
            "city": rng.choice(["Bern", "Lyon", "Turin"], 80),
            "garden": rng.choice(["no", "yes"], 80),
        }
    )
    price = 3 * frame.area + 40 * (frame.city == "Lyon") + 20 * (frame.garden == "yes")
    return frame.assign(price=(price + rng.normal(0, 5, 80)).round(2))


def run(frame, *arguments):
    text = frame.to_csv(index=False)
    return CliRunner().invoke(main, ["fit", "-", "--target", "price", *arguments], input=text)


def result(frame, *arguments):
    done = run(frame, "--json", *arguments)
    assert done.exit_code == 0, done.output
    return json.loads(done.stdout)


@pytest.mark.parametrize(("model", "l1_ratio"), [("lasso", 1), ("elastic-net", 0.5)])
def test_the_json_holds_the_optimum_in_the_files_units(houses, model, l1_ratio):
    houses.loc[[3, 9], "area"], houses.loc[4, "city"], houses.loc[5, "price"] = np.nan, None, np.nan
    answer = result(houses, "--model", model, "--alpha", "0.5")
    rows = houses.dropna(subset="price")
    rows = rows.fillna({"area": rows.area.median(), "city": "(missing)"})
    X = pd.get_dummies(rows.drop(columns="price"), prefix_sep="=").drop(columns="garden=no")
    assert set(answer["coefficients"]) == set(X.columns)
    coef = np.array([answer["coefficients"][name] for name in X.columns])
    reference = Reference(X, rows.price, standardize=True, l1_ratio=l1_ratio)
    objective = reference.objective(0.5, coef, answer["intercept"])
    assert objective == pytest.approx(reference.optimum(0.5), rel=1e-6)
    assert answer["certificate"]["objective"] == pytest.approx(objective, rel=1e-9)
    assert (answer["rows_used"], answer["certificate"]["status"]) == (79, "optimal")


def test_missing_numbers_are_filled_inside_each_fold(houses):
    houses = houses[["area", "rooms", "price"]].copy()
    houses.loc[::3, "area"] = np.nan
    answer = result(houses, "--folds", "4", "--seed", "7")
    lasso = linear_model.Lasso(answer["alpha"], tol=1e-12)
    pipeline = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), lasso)
    dealt = np.random.default_rng(7).permutation(80).argsort() % 4
    folds, y = PredefinedSplit(dealt), houses.pop("price")
    scores = cross_val_score(pipeline, houses, y, cv=folds, scoring="neg_mean_squared_error")
    assert answer["cross_validation"]["mean_squared_error"] == pytest.approx(-scores.mean())


def test_useless_columns_are_left_out_and_counted(houses):
    ids = [f"house {i}" for i in range(80)]
    cluttered = houses.assign(id=ids, country="CH", year=2026, blank=np.nan, agent=houses.price)
    done = run(cluttered, "--json", "--drop", "Agent")
    assert json.loads(done.stdout)["coefficients"] == result(houses)["coefficients"]
    for phrase in ("as identifiers: id", "2 columns as constant: year, country", "as empty: blank"):
        assert phrase in done.stderr


@pytest.mark.parametrize("label", ["Total of all", None])
def test_a_row_of_totals_on_top_changes_nothing(houses, label):
    top = pd.DataFrame({"city": [label], "price": [houses.price.sum()]})
    found = result(pd.concat([top, houses]))
    assert found["coefficients"] == pytest.approx(result(houses)["coefficients"])
    assert "Dropped the first row, which totals the others." in found["notes"]


def test_letter_case_and_a_total_row_change_nothing(houses):
    messy = houses.copy()
    messy.loc[::9, "city"] = messy.city[::9].str.upper() + " "
    messy.loc[80] = {"city": "Total", "area": houses.area.sum(), "price": houses.price.sum()}
    assert result(messy)["coefficients"] == pytest.approx(result(houses)["coefficients"])


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        ({}, ["--target", "prise"], "no column 'prise'. Did you mean 'price'?"),
        ({}, ["--drop", "xyz"], "no column 'xyz'"),
        ({}, ["--target", "city", "--model", "ols"], "holds text"),
        ({}, ["--model", "subset", "--k", "2", "--folds", "3"], "which --k replaces"),
        ({}, ["--model", "lda", "--alpha", "1", "--folds", "3"], "which --alpha replaces"),
        ({}, ["--model", "mcp", "--gamma", "1"], "gamma must be"),
        ({}, ["--model", "glm", "--alpha", "1", "--robust"], "without --alpha"),
        ({"price": [-1, 2, 3, 4] * 20}, ["--family", "poisson"], "cannot be negative"),
        ({}, ["--alpha", "nan"], "alpha must be"),
        ({}, ["--l1-ratio", "0.5"], "--model elastic-net"),
        ({"price": 3}, [], "constant"),
        ({"price": np.nan}, [], "at least 2 rows"),
        ({"area": [*range(79), "big"]}, [], "data row 80 has 'big'"),
        ({"area": [*range(79), np.inf]}, [], "infinite in data row 80"),
    ],
)
def test_bad_input_exits_with_2_and_its_cause(houses, change, arguments, message):
    done = run(houses.assign(**change), *arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


def test_a_missing_file_is_named(tmp_path):
    done = CliRunner().invoke(main, ["fit", str(tmp_path / "none.csv"), "--target", "y"])
    assert done.exit_code == 2
    assert "none.csv: No such file" in done.stderr


def test_names_stay_text_on_the_terminal(houses):
    done = run(houses.rename(columns={"area": "\x1b[2J[/red]<b>"}))
    assert "\\x1b[2J[/red]<b>" in done.stdout


def test_a_time_limit_gives_an_honest_status(houses):
    X = np.random.default_rng(0).standard_normal((80, 900))
    done = run(houses.join(pd.DataFrame(X).add_prefix("x")), "--alpha", "0.01", "--time-limit", "0")
    assert "Certificate: stopped" in done.stdout
    assert "Warning: The fit stopped" in done.stderr


@pytest.mark.parametrize(
    ("name", "target", "rows"), [("riboflavin", "y", "71 rows"), ("hitters", "Salary", "263 rows")]
)
def test_real_tables_are_fitted(name, target, rows):
    path = data_file(f"regression/{name}.csv.gz")
    done = CliRunner().invoke(main, ["fit", str(path), "--target", target])
    assert rows in done.stdout
    assert "Certificate: optimal" in done.stdout


@pytest.mark.parametrize("robust", [[], ["--robust"]])
def test_least_squares_prints_statsmodels_table(houses, robust):
    houses.loc[3, "area"] = np.nan
    answer = result(houses, "--model", "ols", *robust)
    theirs = smf.ols("price ~ city + garden + area + rooms", houses)
    theirs = theirs.fit(cov_type="HC1" if robust else "nonrobust")
    names = theirs.params.index.str.replace("[T.", "=").str.replace("]", "")
    assert [answer["summary"][name]["std_err"] for name in names] == pytest.approx(list(theirs.bse))
    assert (answer["rows_used"], answer["aic"]) == pytest.approx((79, theirs.aic))
    assert "std. error" in run(houses, "--model", "ols").stdout


def test_a_poisson_fit_takes_weights_and_an_offset(houses):
    houses = houses[["area", "rooms"]].assign(price=np.arange(80) % 7, days=np.linspace(0, 1, 80))
    flags = ["--model", "glm", "--family", "poisson", "--weight", "rooms", "--offset", "days"]
    options = {"family": families.Poisson(), "offset": houses.days, "freq_weights": houses.rooms}
    theirs, ours = smf.glm("price ~ area", houses, **options).fit(), result(houses, *flags)
    assert (ours["intercept"], ours["coefficients"]["area"]) == pytest.approx(list(theirs.params))
    assert ours["summary"]["area"]["std_err"] == pytest.approx(theirs.bse["area"], rel=1e-5)


def test_collinear_columns_are_named(houses):
    done = run(houses.assign(feet=houses.area * 10.76), "--model", "ols")
    assert "feet is collinear with area" in done.stdout


def test_separation_exits_with_3_and_firth_is_a_way_out(houses):
    houses = houses.assign(price=np.where(houses.area > 95, "dear", "cheap"))
    done = run(houses, "--model", "logistic")
    assert done.exit_code == 3
    assert "'area'" in done.stderr
    assert "--firth" in done.stderr
    assert result(houses, "--model", "logistic", "--firth")["coefficients"]["area"] > 0


@pytest.mark.parametrize("model", ["lasso", "ridge", "mcp", "scad"])
@pytest.mark.parametrize(
    ("target", "family"), [("price", "gaussian"), ("garden", "binomial"), ("city", "multinomial")]
)
def test_the_target_picks_the_family(houses, model, target, family):
    answer = result(
        houses, "--model", model, "--target", target, "--folds", "3", "--group", "rooms"
    )
    assert answer["family"] == family
    assert answer["certificate"]["status"] == ("local" if model in ("mcp", "scad") else "optimal")


@pytest.mark.parametrize("command", sorted(set(main.list_commands(None)) - {"images"}))
def test_no_command_writes_over_its_input(command, houses, tmp_path):
    houses.to_csv(data := tmp_path / "houses.csv", index=False)
    (link := tmp_path / "link.csv").symlink_to(data)
    before, inputs = data.read_bytes(), ["model", str(data)][command != "predict" :]
    done = CliRunner().invoke(main, [command, *inputs, "-o", str(link)])
    assert (done.exit_code, data.read_bytes()) == (2, before)
    assert "would replace the input" in done.stderr


def test_destinations_are_checked_before_the_work(houses, tmp_path):
    page = str(tmp_path / "page.html")
    assert "the result of --output" in run(houses, "-o", page, "--report", page).stderr
    assert run(houses, "-o", str(tmp_path / "no" / "model")).stderr.startswith("Error: Cannot")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--alpha 1 --rule 1se", "--rule is for cross-validation"),
        ("--alpha 1 --folds 3", "--folds is for cross-validation"),
        ("--alpha 1 --group city", "--group is for cross-validation"),
        ("--model glm --l1-ratio 0.5", "needs an --alpha"),
        ("--model ols --weight-kind precision", "needs --weight"),
        ("--target city --offset rooms", "the same to every class"),
    ],
)
def test_an_option_that_another_leaves_idle_is_refused(houses, arguments, message):
    done = run(houses, *arguments.split())
    assert done.exit_code == 2
    assert message in done.stderr


def test_a_column_that_is_left_out_costs_no_rows(houses):
    houses.loc[:2, "area"] = np.nan
    remarks = ["unmeasured"] * 3 + ["sold twice"] * 12 + [None] * 65
    answer = result(houses.assign(remark=remarks), "--model", "ols")
    assert answer["rows_used"] == 77
    assert answer["coefficients"] == result(houses, "--model", "ols")["coefficients"]


def test_a_column_that_costs_most_rows_is_named(houses):
    houses.loc[20:, "area"] = np.nan
    notes = result(houses, "--model", "ols")["notes"]
    assert "Without area, 80 rows would be complete instead of 20." in notes


def test_a_target_outside_its_family_is_found_by_the_files_rows(houses):
    houses.loc[0, "price"], houses.loc[6, "price"] = np.nan, -2
    assert "'price' is -2 in data row 7" in run(houses, "--family", "gamma").stderr


def test_a_column_named_intercept_hides_no_term(houses):
    answer = result(houses.rename(columns={"area": "Intercept"}), "--model", "ols")
    assert answer["summary"]["(Intercept)"]["coef"] == answer["intercept"]
    assert answer["summary"]["Intercept"]["coef"] == answer["coefficients"]["Intercept"]


def test_folds_that_always_separate_name_a_way_out_that_works(houses):
    houses["price"] = np.where(houses.garden == "yes", "dear", "cheap")
    done = run(houses, "--model", "mcp")
    assert done.exit_code == 3
    assert "--l1-ratio" in done.stderr
    assert result(houses, "--model", "mcp", "--l1-ratio", "0.9", "--folds", "2")["alpha"] > 0


def test_a_flag_means_the_same_in_every_command_that_has_it():
    """The manual lists the words that a command's own field uses in another sense."""
    kinds = {}
    for name in main.list_commands(None):
        for option in main.get_command(None, name).params:
            for flag in option.opts:
                kind = option.type.name, option.multiple, frozenset(option.opts)
                kinds.setdefault(flag, set()).add(kind)
    differ = {flag for flag, found in kinds.items() if len(found) > 1}
    assert differ == {"--cost", "--like", "--weight", "-n"}
