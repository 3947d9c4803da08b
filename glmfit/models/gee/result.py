"""GeeResult: what a GEE fit has beyond a GLM's results."""

from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from glmfit.schema import LABEL, NUMBER, check, require


@dataclass(frozen=True, eq=False)
class GeeResult:
    #: The times, or the positions within a cluster, that the working correlation is shown for.
    labels: list[Any]
    correlations: list[list[float]]
    qic: float

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.correlations, index=self.labels, columns=self.labels, dtype=float)

    def saved(self) -> dict[str, Any]:
        return asdict(self)


def read_result(fields: Any, *_: Any) -> GeeResult:
    check(fields, {"labels": [LABEL], "correlations": [[NUMBER]], "qic": NUMBER}, "model.details")
    labels, correlations = fields["labels"], fields["correlations"]
    require({len(correlations), *map(len, correlations)} == {len(labels)}, "the working correlation is not square")
    return GeeResult(labels, correlations, fields["qic"])
