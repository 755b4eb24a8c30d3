"""From a file of ratings to recommendations and their held-out error."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from tightfit.cli.output import certificate_lines, note, say, say_json, table_lines
from tightfit.cli.ratings_options import describe, estimator
from tightfit.cli.reporting import frame_lines, write_report
from tightfit.cli.tables import read_table
from tightfit.completion.ids import ROLES, columns_for
from tightfit.completion.matrix_completion import MatrixCompletion
from tightfit.completion.ratings import check_ratings, first_of_repeats
from tightfit.core.arrays import AnyArray
from tightfit.core.errors import InputError
from tightfit.core.wording import counted
from tightfit.features.cells import Style, interpret
from tightfit.features.faults import refuse_missing_codes
from tightfit.features.target import find_column
from tightfit.files.models.archive import save
from tightfit.files.writing import check_csv_name, write_csv
from tightfit.report.pictures import of_low_rank

_USERS_SHOWN, _LEAST_HELD = 3, 5


def run(source: str, reading: dict[str, Any], options: dict[str, Any]) -> None:
    """Measure the error on a held-out share, then fit every rating and recommend."""
    check_csv_name(options["output"])
    users, items, pairs, ratings = _read(source, reading, options)
    model, hinge = estimator(options), options["model"] == "max-margin"
    ratings = _likes(ratings, options["like"]) if hinge else _numbers(ratings)
    if options["alpha"] == 0 and options["model"] == "completion":
        # Conflicting repeats must be named by the file's ids, not by their positions.
        named = pd.DataFrame({"user": users[pairs[:, 0]], "item": items[pairs[:, 1]]})
        first_of_repeats(check_ratings(named, ratings))
    held = np.random.default_rng(options["seed"]).random(len(ratings)) < options["holdout"]
    errors = None
    if _LEAST_HELD <= held.sum() < len(held):
        errors = _held_out_errors(clone(model), pairs, ratings, held, hinge)
    elif options["holdout"]:
        note(f"{len(ratings)} ratings are too few to hold any out, so no error is reported.")
    model.fit(pairs, ratings)
    model.users_, model.items_, model.pair_names_ = users, items, [users.name, items.name]
    if options["save"]:
        save(model, options["save"])
    top = model.recommend_all(options["top"])
    top.insert(1, "rank", top.groupby("user").cumcount() + 1)
    shown = np.count_nonzero(top["user"].isin(top["user"].unique()[:_USERS_SHOWN]))
    if options["output"]:
        write_csv(top, options["output"])
    fields, line = describe(model, options)
    sizes = map(counted, (len(ratings), len(items), len(users)), ("rating", "item", "user"))
    lines = ["{} of {} by {}".format(*sizes), line]
    if errors:
        label, name = ("share of wrong signs", "error_rate") if hinge else ("RMSE", "rmse")
        lines.append(
            f"Held-out {label} on {errors['ratings']:,} ratings: {errors[name]:.4f}; "
            f"the effects-only baseline has {errors[f'baseline_{name}']:.4f}"
        )
    write_report([*lines, *frame_lines(top, digits=4)], model.certificate_, of_low_rank(model))
    if options["as_json"]:
        fields |= {"ratings": len(ratings), "users": len(users), "items": len(items)}
        fields |= {"held_out": errors, "certificate": model.certificate_}
        listed = {} if options["output"] else {"recommendations": top.to_dict("records")}
        return say_json(fields | listed)
    say(*lines)
    if options["save"]:
        say(f"Saved the model to {options['save']}")
    if options["output"]:
        say(f"Wrote {len(top):,} recommendations to {options['output']}")
    else:
        say("", *table_lines(list(top.columns), top[:shown].to_numpy(object).tolist(), 4))
        if shown < len(top):
            say(f"These are the first {_USERS_SHOWN} users. -o FILE writes them all.")
    return say("", *certificate_lines(model.certificate_, "such fit"))


def _read(
    source: str, reading: dict[str, Any], options: dict[str, Any]
) -> tuple[pd.Index, pd.Index, AnyArray, pd.Series]:
    """Return the ids in order of appearance, each row's positions among them, and its rating."""
    if reading["header_row"] is None:
        reading["header_row"] = "detect"
    # Which columns hold ids is known only from the header, and ids must stay as typed.
    frame = read_table(source, **reading, text=True)
    user, item, rating = _columns(frame, options)
    if gaps := int(frame[[user, item]].isna().any(axis=1).sum()):
        note(f"Left out {gaps:,} of {len(frame):,} rows that have no user or no item.")
    frame = frame.dropna(subset=[user, item])
    codes = tuple(reading["na"])
    values = interpret(frame[rating], Style(reading["decimal"], ".", None, codes, note))
    if gaps := int(values.isna().sum()):
        note(f"Left out {gaps:,} of {len(frame):,} rows that have no rating.")
    frame, values = frame[values.notna()], values.dropna()
    if not len(frame):
        raise InputError(f"No row has a user, an item and a rating in {[user, item, rating]}.")
    if values.dtype.kind in "fiu" and not reading["keep_codes"]:
        refuse_missing_codes([rating], values.to_numpy(float)[:, None])
    (rows, users), (columns, items) = frame[user].factorize(), frame[item].factorize()
    return users.rename(user), items.rename(item), np.column_stack([rows, columns]), values


def _columns(frame: pd.DataFrame, options: dict[str, Any]) -> list[str]:
    """Return the columns of user, item and rating: as told, else by name, else in that order."""
    if frame.shape[1] < 3:
        raise InputError(
            f"The table needs columns of user, item and rating, but has only {list(frame.columns)}."
        )
    chosen = {role: find_column(frame, options[role]) for role in ROLES if options[role]}
    if len(set(chosen.values())) < len(chosen):
        raise InputError("--user, --item and --rating must name different columns.")
    names, guessed = columns_for(list(ROLES), frame.columns, chosen)
    if frame.shape[1] > 3 and guessed and names[0] != "column1":
        note(f"Took {names} for user, item and rating. --user, --item and --rating pick others.")
    return names


def _numbers(ratings: pd.Series) -> AnyArray:
    numbers = pd.to_numeric(ratings, errors="coerce").to_numpy(float)
    if ratings.dtype.kind in "mM" or not np.isfinite(numbers).all():
        first = np.argmin(np.isfinite(numbers))
        raise InputError(
            f"The rating in row {ratings.index[first] + 1} of column {ratings.name!r} is not a "
            f"finite number: {str(ratings.iloc[first])!r}. Correct it, or name it with --na."
        )
    return numbers


def _likes(ratings: pd.Series, like: str | None) -> AnyArray:
    """Return +1 for a like and -1 for a dislike."""
    if ratings.nunique() == 2 and ratings.dtype.kind not in "fiu":
        words = {str(word).lower(): word for word in ratings.unique()}
        if like is None:
            like = max(words)
            note(f"{str(words[like])!r} counts as a like. --like names the other word.")
        if like.lower() in words:
            return np.where(ratings == words[like.lower()], 1, -1)
        if pd.to_numeric(ratings, errors="coerce").isna().any():
            raise InputError(f"--like must be one of the ratings {list(words)}, not {like!r}.")
    numbers = _numbers(ratings)
    if like is not None:
        if np.isnan(least := float(pd.to_numeric(like, errors="coerce"))):
            raise InputError(f"The ratings are numbers, so --like must be one, not {like!r}.")
    else:
        least = float(numbers[numbers > numbers.mean()].min(initial=numbers.max()))
        note(f"Ratings of {least:g} or more count as likes. --like sets another threshold.")
    likes = numbers >= least
    if likes.all() or not likes.any():
        raise InputError(f"{'All' if likes.any() else 'No'} ratings are likes. Change --like.")
    return np.where(likes, 1, -1)


def _held_out_errors(
    model: Any, pairs: AnyArray, ratings: AnyArray, held: AnyArray, hinge: bool
) -> dict[str, Any]:
    """Fit afresh without the held-out ratings, which so play no part in choosing the penalty."""
    train, truth = (pairs[~held], ratings[~held]), ratings[held]
    # Only predictions are needed of this fit, and they settle long before the bound does.
    model.set_params(tol=max(model.tol, 1e-2) if "rank" not in model.get_params() else model.tol)
    baseline = MatrixCompletion(alpha=1e300)  # This penalty leaves only the effects.
    both = [each.fit(*train).predict(pairs[held]) for each in (model, baseline)]
    if hinge:
        name, errors = "error_rate", [np.mean((each >= 0) != (truth > 0)) for each in both]
    else:
        name, errors = "rmse", [np.sqrt(np.mean((each - truth) ** 2)) for each in both]
    return {"ratings": len(truth), name: float(errors[0]), f"baseline_{name}": float(errors[1])}
