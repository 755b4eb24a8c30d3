"""Statistical model fitting, with a proof of how near each answer is to the optimum."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sklearn.exceptions import ConvergenceWarning as ConvergenceWarning

    from tightfit.audit import certify as certify
    from tightfit.core.certificate import Certificate as Certificate
    from tightfit.core.certificate import Status as Status
    from tightfit.core.errors import GridEdgeWarning as GridEdgeWarning
    from tightfit.core.errors import InfeasibleError as InfeasibleError
    from tightfit.core.errors import InputError as InputError
    from tightfit.core.errors import SeparationError as SeparationError
    from tightfit.core.errors import UnboundedError as UnboundedError
    from tightfit.files.table import read_table as read_table
    from tightfit.regression.elastic_net import ElasticNet as ElasticNet
    from tightfit.regression.elastic_net import Lasso as Lasso
    from tightfit.regression.elastic_net_cv import ElasticNetCV as ElasticNetCV
    from tightfit.regression.elastic_net_cv import LassoCV as LassoCV
    from tightfit.regression.fitting import fit_path as fit_path
    from tightfit.regression.path import Path as Path

__version__ = "0.1.0"

# Each name is imported when it is first used, which keeps `import tightfit` instant.
_MODULES = {
    "sklearn.exceptions": ["ConvergenceWarning"],
    "tightfit.audit": ["certify"],
    "tightfit.core.certificate": ["Certificate", "Status"],
    "tightfit.core.errors": [
        "GridEdgeWarning",
        "InfeasibleError",
        "InputError",
        "SeparationError",
        "UnboundedError",
    ],
    "tightfit.files.table": ["read_table"],
    "tightfit.regression.elastic_net": ["ElasticNet", "Lasso"],
    "tightfit.regression.elastic_net_cv": ["ElasticNetCV", "LassoCV"],
    "tightfit.regression.fitting": ["fit_path"],
    "tightfit.regression.glm": ["GLM", "GLMCV"],
    "tightfit.regression.least_squares.bias_variance": ["ridge_bias_variance"],
    "tightfit.regression.least_squares.linear_regression": ["LinearRegression"],
    "tightfit.regression.least_squares.ridge": ["Ridge"],
    "tightfit.regression.least_squares.ridge_cv": ["RidgeCV"],
    "tightfit.regression.logistic": ["LogisticRegression", "LogisticRegressionCV"],
    "tightfit.regression.nonconvex": [
        "BridgeRegression",
        "MCPRegression",
        "MCPRegressionCV",
        "SCADRegression",
        "SCADRegressionCV",
    ],
    "tightfit.regression.path": ["Path"],
    "tightfit.core.ellipsoid": ["Ellipsoid"],
    "tightfit.graphical.path": ["GraphPath", "graphical_lasso_path"],
    "tightfit.files.models.archive": ["load", "save"],
    "tightfit.files.structure": ["read_structure"],
    "tightfit.features.residue_graph": ["residue_graph"],
    "tightfit.features.protein": ["Structure"],
    "tightfit.regression.noise.likelihood": ["MaximumLikelihoodRegressor"],
    "tightfit.regression.noise.quantile": ["QuantileRegressor"],
    "tightfit.regression.pursuit.basis_pursuit": ["basis_pursuit"],
    "tightfit.regression.subset.best_subset": ["BestSubset"],
    "tightfit.svm.linear_svc": ["LinearSVC"],
    "tightfit.svm.multiple_kernel_svc": ["MultipleKernelSVC"],
    "tightfit.svm.separation.separator": ["Separator"],
    "tightfit.svm.svc": ["SVC"],
    "tightfit.svm.svc_cv": ["SVCCV"],
    "tightfit.features.terms": ["TermCounter"],
    "tightfit.features.hue": ["HueSpectrum"],
    "tightfit.graphical.discriminant": ["SparseDiscriminant"],
    "tightfit.graphical.graphical_lasso": ["GraphicalLasso"],
    "tightfit.graphical.graphical_lasso_cv": ["GraphicalLassoCV"],
    "tightfit.completion.low_rank": ["low_rank"],
    "tightfit.completion.matrix_completion": ["MatrixCompletion"],
    "tightfit.completion.matrix_factorization": ["MatrixFactorization"],
    "tightfit.completion.max_margin_factorization": ["MaxMarginFactorization"],
    "tightfit.design.candidates": ["candidate_runs"],
    "tightfit.design.enclosing": ["enclosing_ellipsoid"],
    "tightfit.design.optimal": ["optimal_design"],
    "tightfit.detection.optimal": ["optimal_detector"],
    "tightfit.detection.tradeoff": ["detector_tradeoff"],
    "tightfit.transport.distances": ["emd", "pairwise_emd"],
    "tightfit.transport.points": ["transport_points"],
    "tightfit.transport.solve": ["solve_transport"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tightfit' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
