"""Choose, fit and describe the support vector machine of ``tightfit fit``."""

from typing import Any, NamedTuple

import numpy as np

from tightfit.cli.models import Outcome
from tightfit.cli.output import table_lines
from tightfit.cli.request import Request
from tightfit.core.checks import check_number
from tightfit.core.errors import InputError
from tightfit.core.wording import counted
from tightfit.features.target import Supervised, find_column
from tightfit.features.text import TextTable, WeightedClassifier, Weighting
from tightfit.files.dictionary import read_dictionary
from tightfit.svm.labelled import check_cost
from tightfit.svm.linear_search import Trials, choose_cost
from tightfit.svm.linear_svc import LinearSVC
from tightfit.svm.scores import Confusion
from tightfit.svm.svc_cv import SVCCV

_SHOWN = 20


class _Choice(NamedTuple):
    """A fitted classifier, with the settings that it got and how they did on held-out rows."""

    classifier: Any
    settings: dict[str, Any]
    confusion: Confusion
    tried: int
    folds: int


def fit_machine(request: Request) -> Outcome:
    """Cross-validate with every scale and weighting learnt inside the folds, then fit to all."""
    options, linear = request.options, request.options["model"] == "linear-svm"
    dictionary = None if options["dictionary"] is None else read_dictionary(options["dictionary"])
    columns = list(dict.fromkeys(find_column(request.frame, name) for name in options["text"]))
    if options["C"] is not None:
        check_cost("-C", options["C"])
    if options["kernel_gamma"] is not None:
        check_number("--kernel-gamma", options["kernel_gamma"], 0)
    rows = request.rows(classes=True, aside=columns)
    if len(rows.y) < 3:
        raise InputError("Precision and recall on held-out rows need at least 3 rows.")
    table: Any
    if in_memory := options["scheduler"] is None:
        table = TextTable(rows.encoded, rows.frame, columns, dictionary, rows.weights)
    else:
        from tightfit.features.partitioned import ScaledTable

        table = ScaledTable(rows)  # type: ignore[arg-type]
    weighting, X = table.learn()
    shared = {"class_weight": "balanced" if options["balanced"] else None, **request.limits()}
    choice = (_linear if linear else _kernel)(request, rows, table, X, shared)
    classifier, folds = choice.classifier, choice.folds
    classes, scores = classifier.classes_.tolist(), choice.confusion.by_class()
    fields = choice.settings | {
        "classes": classes,
        "support_vectors": len(classifier.support_) if in_memory else None,
        "folds": folds,
        "settings_tried": choice.tried,
        **choice.confusion.summary(),
        "by_class": {
            label: {name: values[k] for name, values in scores.items()}
            for k, label in enumerate(classes)
        },
        "confusion_matrix": choice.confusion.counts,
    }
    settings = ", ".join(
        f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in choice.settings.items()
        if value is not None
    )
    lines = [
        f"Support vector machine for {rows.target}: {len(rows.y):,} rows, "
        f"{counted(X.shape[1], 'column')}",
        settings + f"; {len(classifier.support_):,} support vectors" * in_memory,
        "",
        *_held_out_lines(choice, folds),
    ]
    if linear:
        fields |= _coefficient_fields(classifier, weighting, table.names)
        sizes = np.sqrt((X * X).mean(axis=0)) if in_memory else table.sizes
        lines += ["", *_coefficient_lines(classifier, fields, table.names, sizes)]
    return Outcome(
        rows, WeightedClassifier(weighting, classifier), classifier.certificate_, fields, lines
    )


def _scoring(request: Request) -> str:
    return "balanced_accuracy" if request.options["balanced"] else "accuracy"


def _kernel(
    request: Request, rows: Supervised, table: TextTable, X: Any, shared: dict[str, Any]
) -> _Choice:
    options = request.options
    Cs, gammas = (3 if options[name] is None else [options[name]] for name in ("C", "kernel_gamma"))
    kernel = {"kernel": options["kernel"], "degree": options["degree"] or 3, "coef0": 1.0}
    model = SVCCV(Cs, gammas, request.folds(rows), _scoring(request), **kernel, **shared)
    model.fit(X, rows.y, rows.weights, refill=lambda train: table.learn(train)[1])
    settings = {"kernel": options["kernel"], "C": model.C_, "gamma": model.gamma_}
    if options["kernel"] == "poly":
        settings["degree"] = kernel["degree"]
    model.cv = len(model.cv)  # The folds' rows are of no use to a saved model.
    tried = len(model.cv_results_["C"])
    return _Choice(model, settings, Confusion(model.confusion_matrix_), tried, model.cv)


def _linear(
    request: Request, rows: Supervised, table: TextTable, X: Any, shared: dict[str, Any]
) -> _Choice:
    loss, C = request.options["loss"], request.options["C"]
    model = LinearSVC(loss=loss.replace("-", "_"), **shared)
    data, folds = (X, rows.y, rows.weights), request.folds(rows)
    trials: Any
    if request.options["scheduler"] is None:
        trials = Trials(model, *data, folds, lambda train: table.learn(train)[1])
    else:
        from tightfit.svm.partitioned_search import PartitionedTrials

        trials = PartitionedTrials(model, *data, folds, rows.groups)
    confusion, tried = choose_cost(model, trials, 5 if C is None else [C], _scoring(request))
    model.fit(*data)
    return _Choice(model, {"loss": loss, "C": model.C}, confusion, tried, len(trials.folds))


def _held_out_lines(choice: _Choice, folds: int) -> list[str]:
    scores, sizes = choice.confusion.by_class(), choice.confusion.counts.sum(axis=1)
    body = [
        (str(label), sizes[k], *(f"{values[k]:.1%}".rjust(9) for values in scores.values()))
        for k, label in enumerate(choice.classifier.classes_)
    ]
    header = ["class", "rows", *(name.rjust(9) for name in ("precision", "recall", "F1"))]
    lines = [
        f"Held out in {folds} folds: accuracy {choice.confusion.summary()['accuracy']:.1%}",
        *table_lines(header, body, digits=9),
    ]
    if choice.tried > 1:
        lines.append(
            f"These folds also chose among {choice.tried} settings, which flatters a little."
        )
    return lines


def _coefficient_fields(model: LinearSVC, weighting: Weighting, names: list[str]) -> dict[str, Any]:
    """Return the coefficients in the file's units, and those of terms per unit of their weight."""
    coefs, count = model.coef_.copy(), len(weighting.factors)
    coefs[:, :count] *= weighting.factors
    intercepts = (model.intercept_ - coefs[:, :count] @ weighting.centres).tolist()
    named = [dict(zip(names, row.tolist(), strict=True)) for row in coefs]
    if len(coefs) == 1:
        return {"intercept": intercepts[0], "coefficients": named[0]}
    classes = model.classes_.tolist()
    return {
        "intercept": dict(zip(classes, intercepts, strict=True)),
        "coefficients": dict(zip(classes, named, strict=True)),
    }


def _coefficient_lines(
    model: LinearSVC, fields: dict[str, Any], names: list[str], sizes: Any
) -> list[str]:
    """Tabulate the columns that move the decision values most."""
    labels, intercepts, coefs = [model.classes_[1]], [fields["intercept"]], [fields["coefficients"]]
    if len(model.classes_) > 2:
        labels, intercepts, coefs = list(model.classes_), intercepts[0].values(), coefs[0].values()
    effects = np.abs(model.coef_).max(axis=0) * sizes
    shown = [names[j] for j in np.argsort(-effects, kind="stable")[:_SHOWN]]
    body = [
        ("Intercept", *intercepts),
        *((name, *(each[name] for each in coefs)) for name in shown),
    ]
    lines = table_lines(["", *(f"for {label}" for label in labels)], body, digits=4)
    if len(names) > _SHOWN:
        lines.append(f"and {len(names) - _SHOWN:,} smaller ones, which --json lists")
    return lines
