"""``TransportPlan``: the shipments, their cost, and the prices that prove it least."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from tightfit.core.arrays import FloatArray, IndexArray
from tightfit.core.certificate import Certificate
from tightfit.core.display import frame_html
from tightfit.core.labels import Labels, names_at

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class TransportPlan:
    """A plan that meets every demand.

    Attributes
    ----------
    cost : float
        The total cost.
    plan : scipy.sparse.csr_array
        The amounts, suppliers by customers. It has fewer entries than there are places.
    supply_prices, demand_prices : ndarray, or Series for labelled input
        Prices u and v with ``u[i] + v[j] <= cost[i, j]``, and equality where the plan ships.
    surplus : ndarray, or Series for labelled input
        What each supplier keeps.
    certificate : Certificate
        Its bound is ``supply @ u + demand @ v``, to within the rounding of the prices.
    """

    cost: float
    certificate: Certificate
    supply_prices: Any = field(repr=False)
    demand_prices: Any = field(repr=False)
    surplus: Any = field(repr=False)
    rows: IndexArray = field(repr=False)
    columns: IndexArray = field(repr=False)
    amounts: FloatArray = field(repr=False)
    unit_costs: FloatArray = field(repr=False)
    locations: tuple[FloatArray, FloatArray] | None = field(default=None, repr=False)
    on_globe: bool = field(default=False, repr=False)

    @property
    def suppliers(self) -> Labels:
        """The suppliers' labels, or None."""
        return getattr(self.supply_prices, "index", None)

    @property
    def customers(self) -> Labels:
        """The customers' labels, or None."""
        return getattr(self.demand_prices, "index", None)

    @cached_property
    def plan(self) -> sparse.csr_array:
        shape = len(self.supply_prices), len(self.demand_prices)
        return sparse.csr_array((self.amounts, (self.rows, self.columns)), shape=shape)

    def scaled(self, rate: float) -> "TransportPlan":
        """Return the same plan with every cost multiplied by a positive ``rate``."""
        return replace(
            self,
            cost=self.cost * rate,
            certificate=self.certificate.scaled(rate),
            supply_prices=self.supply_prices * rate,
            demand_prices=self.demand_prices * rate,
            unit_costs=self.unit_costs * rate,
        )

    def to_frame(self) -> "pd.DataFrame":
        """Return one row a shipment: source, destination, amount, unit_cost and cost."""
        import pandas as pd

        order = np.lexsort((self.columns, self.rows))
        amounts, unit_costs = self.amounts[order], self.unit_costs[order]
        return pd.DataFrame(
            {
                "source": names_at(self.suppliers, self.rows[order]),
                "destination": names_at(self.customers, self.columns[order]),
                "amount": amounts,
                "unit_cost": unit_costs,
                "cost": amounts * unit_costs,
            }
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the shipments: on a map if the places have coordinates, or else as a table."""
        from tightfit.transport.plots import plot_plan

        return plot_plan(self, ax)

    def _repr_html_(self) -> str:
        return frame_html("Transport plan", {"cost": self.cost}, self.to_frame(), self.certificate)
