"""``tightfit recommend``: each user's best items, from a list of ratings."""

from typing import Any

import click

from tightfit.cli.ratings_options import refuse_unless, solver_options
from tightfit.cli.reading import reading_options
from tightfit.cli.reporting import report_option


@click.command()
@click.argument("ratings")
@click.option(
    "--model",
    type=click.Choice(["completion", "factorization", "max-margin"], case_sensitive=False),
    default="completion",
    show_default=True,
    help="The nuclear norm, a fixed rank, or the hinge loss on likes and dislikes.",
)
@click.option("--user", metavar="COLUMN", help="The users' ids.  [default: by name, or the first]")
@click.option("--item", metavar="COLUMN", help="The items' ids.  [default: by name, or the second]")
@click.option("--rating", metavar="COLUMN", help="The ratings.  [default: by name, or the third]")
@click.option(
    "--top", "-n", type=click.IntRange(min=1), default=10, show_default=True, help="Items per user."
)
@click.option("--rank", type=click.IntRange(min=1), help="The number of factors.  [default: 64]")
@click.option(
    "--C",
    "-C",
    "C",
    type=click.FloatRange(min=0, min_open=True),
    help="The price of a missed margin.  [default: by held-out ratings]",
)
@click.option(
    "--like",
    metavar="RATING",
    help="The least rating, or the one of two words, that is a like.  [default: above the mean]",
)
@click.option(
    "--holdout",
    type=click.FloatRange(0, 0.5),
    default=0.1,
    show_default=True,
    help="The share of the ratings that measures the error. 0 skips that.",
)
@click.option("--save", metavar="MODEL", help="Save the model, for tightfit predict or load.")
@solver_options
@report_option
@reading_options
def recommend(ratings: str, reading: dict[str, Any], **options: Any) -> None:
    """Recommend items to each user, and report the error on held-out ratings.

    RATINGS is a table of user, item and rating, or - for standard input. MovieLens's ratings.csv,
    ratings.dat and u.data are read as they are. -o writes every user's items as CSV.

    \b
    Example:
      printf 'ann,tea,5\\nann,jam,4\\nbo,tea,5\\nbo,ham,1\\n' | tightfit recommend - -o top.csv
    """
    refuse_unless(options, "rank", "factorization")
    refuse_unless(options, "alpha", "completion", "factorization")
    refuse_unless(options, "C", "max-margin")
    refuse_unless(options, "like", "max-margin")
    from tightfit.cli.recommending import run

    run(ratings, reading, options)
