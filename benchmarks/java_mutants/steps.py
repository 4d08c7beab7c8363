"""The app's steps, and the settings with which one of them is run. None has a sample or a pin."""

from dataclasses import dataclass
from typing import Any

from benchmarks.java_mutants.building import APP


@dataclass(frozen=True)
class Step:
    name: str
    # The class that holds its rules and constraints.
    rules: str
    has_data: bool = False

    @property
    def settings(self) -> dict[str, Any]:
        """The other steps are left out, which only saves time."""
        others = {one.name: {"skip": True} for one in STEPS if one != self}
        prepare = ["psql", "-v", "ON_ERROR_STOP=1", "-f", str(APP / "seed.sql")] if self.has_data else []
        return {
            "pipeline": APP / "pipeline.yaml",
            "steps": others,
            **({"prepare": prepare} if prepare else {}),
        }


STEPS = (
    Step("price-order", "Pricing", has_data=True),
    Step("quote-parcel", "Shipping"),
    Step("assess-claim", "Claims"),
    Step("pay-timesheet", "Payroll", has_data=True),
    Step("bill-usage", "Billing", has_data=True),
)
