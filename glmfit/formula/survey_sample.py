"""SurveySample: a Survey's columns in the whole sample, checked, from which the design of any domain is learned."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glmfit.arrays import Array
from glmfit.design.source import only
from glmfit.errors import DataError, DataWarning, counted, listing, warn
from glmfit.formula.columns import Numbers
from glmfit.formula.crossing import Crossing
from glmfit.formula.frames import Frame, named_or_given
from glmfit.formula.rows import Rows
from glmfit.formula.survey import Survey
from glmfit.formula.survey_design import ROWS_JUDGED, Linearised, Replicated, SurveyDesign, places_of

_METHODS = {"jackknife": "jackknife", "brr": "BRR", "bootstrap": "bootstrap", "sdr": "successive-difference"}
# Under the right scale, replicates give a single row's weight a relative variance of 1. Calibration moves that a
# little. A forgotten Fay's coefficient of 0.3 makes it 0.49, and a jackknife of strata with three units 1.5.
_PLAUSIBLE_VARIANCE = 0.55, 1.45
# Each replicate estimates the same population, so on average their totals are within this factor of it.
_PLAUSIBLE_TOTAL = 2
# Weights that agree this closely are the same, but for single precision.
_UNCHANGED = 1e-6


@dataclass(frozen=True, eq=False)
class SurveySample:
    survey: Survey
    #: Every row of the data.
    rows: Rows
    #: The column of each part that has a value for each row. Values passed directly have the part's name.
    parts: dict[str, str]

    @classmethod
    def read(cls, survey: Survey, frame: Frame) -> "SurveySample":
        parts, given = named_or_given({part: getattr(survey, part) for part in ("weights", "strata", "psu", "fpc")})
        names = [name for name in (*parts.values(), *(survey.replicates or ())) if name not in given]
        chunks = frame.read(names, given)
        if not chunks.in_memory:
            raise NotImplementedError(
                "survey= needs all the rows at once, and glmfit never collects a Dask DataFrame. Pass the columns of "
                "the model and the design as a pandas frame."
            )
        sample = cls(survey, only(chunks, "survey="), parts)
        sample._require_complete()
        sample._numbers(parts["weights"], "A survey's weights")
        return sample

    def per_row(self) -> dict[str, Any]:
        """What it gives each row, by role. The positions tell which rows are left after screening."""
        return {"prob_weights": self.survey.weights, "survey": np.arange(self.rows.size)}

    @property
    def columns(self) -> list[str]:
        return list(self.rows.columns)

    @property
    def named_parts(self) -> dict[str, str]:
        """The column of each part, and of each replicate."""
        return self.parts | {f"replicates:{name}": name for name in self.survey.replicates or ()}

    @property
    def unit_columns(self) -> tuple[str, ...]:
        """Those that together name a sampling unit, or a stratum if each row is a unit."""
        return tuple(self.parts[part] for part in ("strata", "psu") if part in self.parts)

    @property
    def weights(self) -> Array:
        return self.rows.floats(self.parts["weights"])

    def _require_complete(self) -> None:
        for name, count in self.rows.complete(self.columns)[1].items():
            remedy = "Fill it in, or remove those rows from the data if they are no part of the sample."
            if name == self.parts["weights"] or name in (self.survey.replicates or ()):
                remedy = "Give them the weight 0, as with fillna(0), if they were not asked or examined."
            raise DataError(
                f"The survey's {name!r} is missing in {counted(count, 'row')}, and a design needs all its rows. "
                + remedy
            )

    def _numbers(self, name: str, what: str, is_signed: bool = False) -> Array:
        if not isinstance(self.rows[name], Numbers):
            raise DataError(f"{what} must be numbers, and {name!r} is not. Convert it with pd.to_numeric.")
        values = self.rows.floats(name)
        if (is_bad := np.isinf(values) if is_signed else np.isinf(values) | (values < 0)).any():
            need, bad = "finite" if is_signed else "finite, and 0 or more", np.unique(values[is_bad])
            raise DataError(f"{what} must be {need}, but {name!r} holds {listing(bad)}. Correct those.")
        return values

    def _named(self, part: str) -> str:
        return f" ({self.parts[part]})" if isinstance(getattr(self.survey, part), str) else ""

    def _strata(self) -> tuple[Array, list[Any]]:
        """Each row's stratum, and their labels."""
        if "strata" not in self.parts:
            return np.zeros(self.rows.size, np.intp), ["the sample"]
        crossing = Crossing.of(self.rows, [self.parts["strata"]])
        return crossing.groups.codes, crossing.labels().tolist()

    def design(self, rows: Rows) -> SurveyDesign:
        """For the rows in use, which have the columns of `per_row`."""
        used = places_of(rows)
        design = self._linearised(used) if self.survey.replicates is None else self._replicated(used)
        if design.is_one_unit(np.arange(len(used))):
            raise DataError(
                "The rows used all lie in one sampling unit, so they show nothing of how samples vary. "
                "Widen subset=, or check the design."
            )
        return design

    def _linearised(self, used: Array) -> Linearised:
        strata, labels = self._strata()
        if "psu" in self.parts:
            groups = Crossing.of(self.rows, self.unit_columns).groups
            units, of_units = groups.codes, np.zeros(groups.count, np.intp)
            of_units[units] = strata
        else:
            units, of_units = np.arange(len(strata)), strata
        sizes = np.bincount(of_units)
        fractions = self._fractions(strata, labels, sizes)
        # A stratum without a row in use adds nothing to any variance, and so no degrees of freedom.
        is_used = np.bincount(strata[used], minlength=len(sizes)) > 0
        is_random = is_used & (fractions < 1)
        if not is_random.any():
            raise DataError("By fpc=, the whole population was sampled, so there is no sampling error. Leave it out.")
        df = self.survey.df or int((sizes[is_used] - 1).sum())
        if not df:
            raise DataError(
                "No stratum in use has two sampling units, so the design has no degrees of freedom. "
                "Check strata= and psu=, or merge similar strata."
            )
        words = f"{len(of_units):,} sampling units{self._named('psu')}" if "psu" in self.parts else "single rows"
        if "strata" in self.parts:
            words += f" in {len(sizes):,} {'strata' if len(sizes) > 1 else 'stratum'}{self._named('strata')}"
        if not is_used.all():
            words += f", of which {np.count_nonzero(is_used):,} with rows in use"
        if "fpc" in self.parts:
            words += f", with a finite-population correction{self._named('fpc')}"
        if lone := [labels[h] for h in np.flatnonzero(is_random & (sizes == 1))]:
            which = f"Stratum {listing(lone)} has" if len(lone) == 1 else f"Strata {listing(lone, 10)} each have"
            warn(
                f"{which} one sampling unit, which is centred on the grand mean. That tends to overstate errors. If "
                "the data were cut to a domain, pass them whole with subset=; otherwise consider merging strata.",
                DataWarning,
            )
            words += f"; {counted(len(lone), 'lone unit')} centred on the grand mean"
        return Linearised(df, words, "linearisation", units[used], of_units, fractions)

    def _fractions(self, strata: Array, labels: list[Any], sizes: Array) -> Array:
        if "fpc" not in self.parts:
            return np.zeros(len(sizes))
        name = self.parts["fpc"]
        values, each = self._numbers(name, "fpc="), np.zeros(len(sizes))
        each[strata] = values
        if len(varies := np.unique(strata[values != each[strata]])):
            raise DataError(
                f"fpc= takes one value for each stratum, but {name!r} varies within "
                f"{listing([labels[h] for h in varies])}. Give the first stage's, and check strata=."
            )
        if each.max() <= 1:
            return each
        if len(short := np.flatnonzero(each < sizes)):
            h = short[0]
            raise DataError(
                f"fpc= gives {labels[h]!r} a population of {each[h]:g}, fewer than its {sizes[h]:,} sampled units. "
                "Give every stratum its number of units in the population, or every one the fraction sampled, and "
                "name the units with psu=."
            )
        return sizes / each

    def _replicated(self, used: Array) -> Replicated:
        survey, weights = self.survey, self.weights
        assert survey.replicates is not None and survey.method is not None
        names = tuple(survey.replicates)
        # Calibration can make a few negative, as in the American Community Survey.
        columns = [self._numbers(name, "Replicate weights", is_signed=True) for name in names]
        weightless = np.flatnonzero(weights == 0)
        if strays := [name for name, column in zip(names, columns) if column[weightless].any()]:
            raise DataError(
                f"{strays[0]!r} gives weight to rows whose own weight is 0. Use the replicates that belong to "
                f"{self.parts['weights']!r}, or set them to 0 in those rows."
            )
        totals = np.array([column.sum() for column in columns]) / weights.sum()
        if not 1 / _PLAUSIBLE_TOTAL < totals.mean() < _PLAUSIBLE_TOTAL:
            raise DataError(
                f"The replicates add up to {totals.mean():.3g} times the weights, but each must be a whole set of "
                "weights. If they are factors, multiply them by the weights."
            )
        if totals.min() <= 0:
            state = "adds up to 0 or less" if columns[totals.argmin()].any() else "is 0 in every row"
            raise DataError(f"The replicate {names[totals.argmin()]!r} {state}. Remove it.")
        scales, df = self._scales(columns)
        changes, own = np.empty((len(names), len(used))), weights[used]
        for column, into in zip(columns, changes):
            np.divide(column if len(used) == len(column) else column[used], own, out=into)
            into -= 1
        words = f"{len(names):,} {_METHODS[survey.method]} replicates"
        details = f" in strata{self._named('strata')}" if "strata" in self.parts else ""
        details += f", with Fay's coefficient {survey.fay:g}" if survey.fay else ""
        details += "" if survey.scale is None else ", with the scale given"
        return Replicated(survey.df or df, words + details, words, names, changes, scales)

    def _scales(self, columns: list[Array]) -> tuple[Array, int]:
        """What multiplies each replicate's squared deviation, and the degrees of freedom."""
        survey, count = self.survey, len(columns)
        if survey.scale is not None:
            return np.broadcast_to(np.array(survey.scale, dtype=float), count), count - 1
        usual = {
            "jackknife": (count - 1) / count,
            "brr": 1 / (count * (1 - (survey.fay or 0)) ** 2),
            "bootstrap": 1 / (count - 1),
            "sdr": 4 / count,
        }
        scales, df = np.full(count, usual[str(survey.method)]), count - 1
        judged = np.flatnonzero(self.weights)
        judged = judged[:: max(len(judged) // ROWS_JUDGED, 1)]
        changes = np.array([column[judged] for column in columns]) / self.weights[judged] - 1
        if "strata" in self.parts:
            scales, df = self._stratified_jackknife(columns)
        elif survey.method == "jackknife" and np.mean(np.abs(changes) < _UNCHANGED) > 1 / 3:
            raise DataError(
                "These jackknife replicates leave many weights as they are, so they were made within strata and each "
                "has a scale of its own. Give strata=, or scale= as the survey's manual has it."
            )
        variance = float(np.median(scales @ changes**2))
        if not _PLAUSIBLE_VARIANCE[0] < variance < _PLAUSIBLE_VARIANCE[1]:
            raise DataError(
                f"With method={survey.method!r}, these replicates would give about {variance:.2g} times the right "
                "variance. Check method= and fay= in the survey's manual, or give its multiplier as scale=."
            )
        return scales, df

    def _stratified_jackknife(self, columns: list[Array]) -> tuple[Array, int]:
        """A replicate belongs to the stratum in which it drops a unit."""
        strata, has_weight, owners = self._strata()[0], self.weights > 0, []
        for name, column in zip(self.survey.replicates or (), columns):
            if len(dropped := np.unique(strata[has_weight & (column == 0)])) != 1:
                raise DataError(
                    f"A stratified jackknife drops rows of one stratum at a time, but {name!r} does so in "
                    f"{len(dropped)}. Leave out strata=, and give scale= if the survey's manual has one."
                )
            owners.append(dropped[0])
        sizes = np.bincount(owners)
        # The paired jackknife has one replicate for a stratum's two units.
        free = np.where(sizes == 1, 1, np.maximum(sizes - 1, 0))
        return free[owners] / sizes[owners], int(free.sum())
