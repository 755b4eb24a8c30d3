"""What each command's page says about its question and its proof."""

from typing import NamedTuple


class Wording(NamedTuple):
    """``rivals`` names what the bound holds for, and ``scope`` says what it does not prove.

    ``whose`` goes before the verdict where that is not about the page's own answer.
    """

    title: str
    question: str
    rivals: str
    scope: str
    whose: str = ""


_OF_RATINGS = (
    "The score is the fit's error on the known values plus its penalty, or for an exact match the "
    "nuclear norm. The proof does not say how right the unknown values are."
)
WORDING = {
    "fit": Wording(
        "A fitted model",
        "Explain one column of a table by the others.",
        "such fit",
        "The score is the model's loss on these rows, plus any penalty. The proof does not say "
        "that the model suits the data, or how well it predicts new rows.",
    ),
    "predict": Wording(
        "Predictions",
        "Predict each row of a table with a saved model.",
        "such fit",
        "This is the proof for the saved model's fit to its training rows. It does not say how "
        "right these predictions are.",
        "The saved fit: ",
    ),
    "graph": Wording(
        "A network of direct dependence",
        "Find which variables still depend on each other once the others are known.",
        "precision matrix",
        "The score is the penalised negative log-likelihood at this alpha. The proof does not say "
        "that an edge is real, or that one end causes the other.",
    ),
    "recommend": Wording(
        "Recommendations",
        "Find each user's best unrated items, from a list of ratings.",
        "such fit",
        _OF_RATINGS,
    ),
    "complete": Wording(
        "A completed table",
        "Fill the blanks of a table from the patterns in its known cells.",
        "such fit",
        _OF_RATINGS,
    ),
    "design": Wording(
        "An experiment design",
        "Choose the runs of an experiment that estimate a model most precisely.",
        "design",
        "The score measures the estimates' uncertainty. The proof holds for these candidates and "
        "this model.",
    ),
    "detect": Wording(
        "A decision rule",
        "Find the best rule for deciding among hypotheses from one outcome.",
        "rule",
        "The score is the error or cost that the rule minimises. The proof takes the given "
        "distributions as exact.",
    ),
    "transport": Wording(
        "A shipping plan",
        "Find the cheapest way to meet every demand from the stock.",
        "plan",
        "The score is the total cost.",
    ),
    "images": Wording(
        "Pictures by their colours",
        "Compare pictures by how far the hues of one must turn to match another's.",
        "answer",
        "The distances between pictures are exact. Groups, votes and the map are heuristics, and "
        "no bound says how good they are.",
    ),
}
