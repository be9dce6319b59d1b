"""The fitted composite: the public object that predicts, saves and loads."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from seismocombo.candidates import Pool, PoolLike
from seismocombo.core.arrays import Scenarios
from seismocombo.core.errors import InputError
from seismocombo.core.imts import normalize_imts, normalize_predicted_imts
from seismocombo.core.io.outputs import stage_file
from seismocombo.model.amplification_reader import AmplificationLike, read_amplification
from seismocombo.model.average_sa import AverageSAConfig
from seismocombo.model.conditional import list_conditional_imts
from seismocombo.model.conversions.conversion import Conversion
from seismocombo.model.conversions.vertical import attach_vertical_ratio
from seismocombo.model.equation import Equation
from seismocombo.model.file import schema
from seismocombo.model.file.document import (
    decode_equation,
    read_document,
    serialize_document,
    translate_decoding_errors,
)
from seismocombo.model.recipe import Recipe
from seismocombo.model.samples import check_sampling_options, draw_samples
from seismocombo.model.scenarios import ScenariosLike, build_scenario_table
from seismocombo.model.summary import (
    build_station_table,
    build_summary,
    format_summary_html,
    format_summary_text,
    get_caveat,
)
from seismocombo.model.table_prediction import evaluate_table, predict_candidate_table, predict_table
from seismocombo.model.variant import Variant

_TABLE_NAMES = ("choice", "memberships", "measures", "outliers", "set_aside", "validation")


@dataclass(frozen=True, eq=False, repr=False)
class Composite:
    """One ground-motion model made from many. `sc.combine` fits it; `Composite.load` reads it.

    The tables describe the fit. `choice`: why each candidate was kept or excluded. `memberships`: one row per
    intensity measure, regime and component. `measures`: counts, effective dimension, noise shape and the
    residuals' standard deviations. `outliers`: records far from the model. `set_aside`: the outlying
    earthquakes and stations that were excluded. `validation`: held-out scores, if attached.

    Examples:
        >>> import seismocombo as sc
        >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
        >>> model = sc.combine(records, ["BooreEtAl2014", "ChiouYoungs2014"], sc.Recipe(imts=["PGA"]))
        >>> model.component
        'RotD50'
    """

    equation: Equation
    settings: dict[str, Any]
    priors: dict[str, Any]
    provenance: dict[str, Any]
    check_values: Scenarios
    choice: pd.DataFrame
    memberships: pd.DataFrame
    measures: pd.DataFrame
    outliers: pd.DataFrame
    set_aside: pd.DataFrame
    validation: pd.DataFrame = field(default_factory=pd.DataFrame)

    @cached_property
    def recipe(self) -> Recipe:
        """The recipe of the fit. `settings` holds it as saved, including options that this release lacks."""
        return Recipe.from_record(self.settings)

    @property
    def caveat(self) -> str:
        """The warning that every user of this model must see; usually empty."""
        return get_caveat(self.recipe, self.provenance)

    @property
    def pool(self) -> Pool:
        return self.equation.pool

    @property
    def imts(self) -> tuple[str, ...]:
        return self.equation.imts

    @property
    def component(self) -> str:
        """The horizontal component that the medians are for."""
        return self.equation.horizontal

    @property
    def regimes(self) -> pd.DataFrame:
        """One row per boundary between regimes: the start, middle and end of its transition, in km."""
        layout = self.equation.median.layout
        rows = [(layout.distance, start, (start + end) / 2, end) for start, end in layout.regimes.edges]
        return pd.DataFrame(rows, columns=["distance", "start", "boundary", "end"])

    @property
    def stations(self) -> pd.DataFrame:
        """Each recorded station's term and its standard error, in ln units, at its typical magnitude."""
        return build_station_table(self.equation)

    def predict(
        self,
        table: ScenariosLike | None = None,
        *,
        imts: str | Iterable[str] | None = None,
        station_terms: bool = False,
        nonergodic: bool = False,
        amplification: AmplificationLike | None = None,
        correlation: str | None = None,
        avg_periods: Sequence[float] | None = None,
        avg_band: Sequence[float] | None = None,
        component: str | None = None,
        damping: float | None = None,
        vertical_ratio: "Composite | None" = None,
        **predictors: ArrayLike,
    ) -> xr.Dataset:
        """Predict ground motion for scenarios. They need `mag`, one distance and `vs30`; the rest is derived.

        Args:
            table: A DataFrame, a file or a mapping of columns, with one row for each scenario.
            imts: Fitted measures, periods between them, or AvgSA. By default all the fitted ones.
            station_terms: Give each recorded `station_id` its term and single-station sigma, and the site
                parameters of its records where the scenario has none. A site elsewhere stays ergodic.
            nonergodic: Add the source, site and path terms at `hypo_lon`, `hypo_lat`, `lon` and `lat`. They
                include the station terms. Any `station_id` is used as above.
            amplification: One site's amplification, as a table or its file: `imt` or `period`,
                `amplification`, `sigma_ln` and `reference_vs30`. It replaces Vs30 and the basin depths. With
                `rock_level` and `scatter_ln`, it depends on the rock motion and has a scatter.
            correlation: OpenQuake's correlation model between periods, for AvgSA. By default "baker_jayaram".
            avg_periods: The periods of "AvgSA", in s.
            avg_band: The periods of "AvgSA(T)": first / T, last / T and count. By default (0.2, 1.5, 10).
            component: The horizontal component to convert to, such as "RotD100". By default the model's.
            damping: The damping of SA, as a fraction of critical from 0.005 to 0.3. By default 0.05.
            vertical_ratio: A V/H composite, which multiplies the horizontal motion to give the vertical.
            **predictors: Columns as keywords, which broadcast: distances and depths in km, `vs30` in m/s,
                `z1pt0` in m, and angles and coordinates in degrees.

        Returns:
            Over (record, imt): `ln_median` (of g, or cm/s for PGV); in ln units, the aleatory `sigma`, `tau`,
            `phi`, `phi_s2s` and `phi_ss`, and the epistemic `sigma_mu` with its two parts.
            `outside_data` flags each scenario that is beyond the records of any requested measure. With
            `nonergodic`, also the `source_term`, `site_term` and `path_term` that `ln_median` includes.

        Examples:
            >>> import seismocombo as sc
            >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
            >>> model = sc.combine(records, ["BooreEtAl2014", "ChiouYoungs2014"], sc.Recipe(imts=["PGA"]))
            >>> model.predict(mag=6.5, rjb=[1, 10, 100], vs30=760).ln_median.shape
            (3, 1)
        """
        requested_imts = self._resolve_predicted_imts(imts)
        scenario_table = build_scenario_table(table, predictors)
        stations = self.equation.stations
        tags = (self.equation.nonergodic.tag,) if nonergodic else (stations.tag,) if station_terms else ()
        variant = Variant(
            tags,
            amplification=None if amplification is None else read_amplification(amplification),
            averaging=AverageSAConfig.from_options(correlation, avg_periods, avg_band),
            conversion=Conversion.from_options(component, damping),
        )
        equation = attach_vertical_ratio(self.equation, vertical_ratio.equation if vertical_ratio else None)
        return predict_table(equation, scenario_table, variant, requested_imts)

    def draw_samples(
        self,
        table: ScenariosLike | None = None,
        *,
        sample_count: int = 200,
        seed: int | None = None,
        imts: str | Iterable[str] | None = None,
        correlation: str | None = None,
        avg_periods: Sequence[float] | None = None,
        avg_band: Sequence[float] | None = None,
        **predictors: ArrayLike,
    ) -> xr.Dataset:
        """Draw posterior samples of the non-ergodic median, correlated between locations and periods.

        Args:
            table: Scenarios, as for `predict` with `nonergodic=True`.
            sample_count: From 2 to 5,000.
            seed: By default the recipe's, which gives the maps of `export` with as many `samples`.
            imts: The measures, as for `predict`.
            correlation: For AvgSA, as for `predict`.
            avg_periods: For AvgSA, as for `predict`.
            avg_band: For AvgSA, as for `predict`.
            **predictors: Predictors that broadcast, as for `predict`.

        Returns:
            `ln_median` over (sample, record, imt), whose mean and standard deviation over samples are the
            `ln_median` and `sigma_mu` of `predict`. The aleatory `sigma`, `tau` and `phi` over (record, imt).

        Examples:
            >>> import seismocombo as sc
            >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
            >>> model = sc.combine(records, ["BooreEtAl2014", "ChiouYoungs2014"], sc.Recipe(imts=["PGA"]))
            >>> model.draw_samples(records[:3], sample_count=50, seed=1).ln_median.shape
            (50, 3, 1)
        """
        seed = self.recipe.seed if seed is None else seed
        check_sampling_options(sample_count, seed)
        requested_imts = self._resolve_predicted_imts(imts)
        averaging = AverageSAConfig.from_options(correlation, avg_periods, avg_band)
        variant = Variant((self.equation.nonergodic.tag,), averaging=averaging)
        scenarios, outputs, attributes = evaluate_table(
            self.equation, build_scenario_table(table, predictors), variant, requested_imts
        )
        expansions = {imt: variant.expand_imt(self.equation, imt) for imt in requested_imts}
        samples = draw_samples(self.equation, scenarios, outputs, expansions, sample_count, seed)
        return samples.assign_attrs(attributes)

    def _resolve_predicted_imts(self, imts: str | Iterable[str] | None) -> tuple[str, ...]:
        """Normalize `imts`. None gives the fitted measures, and conditional ones that the recipe names."""
        if imts is not None:
            return normalize_predicted_imts(imts)
        conditional_imts = list_conditional_imts(self.equation)
        return (*self.imts, *(imt for imt in conditional_imts if imt in (self.recipe.imts or ())))

    def predict_candidates(
        self,
        table: ScenariosLike | None = None,
        *,
        imts: str | Iterable[str] | None = None,
        **predictors: ArrayLike,
    ) -> xr.Dataset:
        """Predict with each candidate, in the composite's horizontal component.

        Args:
            table: Scenarios, as for `predict`.
            imts: The measures. By default all the fitted ones.
            **predictors: Predictors that broadcast, as for `predict`.

        Returns:
            `ln_median` (of g or cm/s), `sigma`, `tau` and `phi` (ln units) over (record, imt, candidate).

        Examples:
            >>> import seismocombo as sc
            >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
            >>> model = sc.combine(records, ["BooreEtAl2014", "ChiouYoungs2014"], sc.Recipe(imts=["PGA"]))
            >>> model.predict_candidates(mag=6.5, rjb=10, vs30=760).ln_median.shape
            (1, 1, 2)
        """
        requested_imts = self.imts if imts is None else normalize_imts(imts)
        return predict_candidate_table(self.equation, build_scenario_table(table, predictors), requested_imts)

    def components(
        self, table: ScenariosLike | None = None, *, imt: str, **predictors: ArrayLike
    ) -> xr.DataArray:
        """Evaluate the independent or principal components at scenarios (Xu 2004, chapter 3).

        Args:
            table: Scenarios, as for `predict`.
            imt: One fitted measure.
            **predictors: Predictors that broadcast, as for `predict`.

        Returns:
            Their values in ln units, over (record, component).

        Examples:
            >>> import seismocombo as sc
            >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
            >>> model = sc.combine(records, ["BooreEtAl2014", "ChiouYoungs2014"], sc.Recipe(imts=["PGA"]))
            >>> model.components(imt="PGA", mag=6.5, rjb=[1, 10], vs30=760).shape
            (2, 1)
        """
        loadings = self.equation.median.loadings[self._find_imt_index(imt)]
        ln_medians = self.predict_candidates(table, imts=imt, **predictors)["ln_median"].to_numpy()[:, 0]
        coordinates = {"component": np.arange(1, loadings.shape[1] + 1)}
        return xr.DataArray(np.nan_to_num(ln_medians) @ loadings, coordinates, ("record", "component"))

    def effective_weights(self, distances: Iterable[float] = (1, 3, 10, 30, 100, 300)) -> pd.DataFrame:
        """Compute each candidate's weight in the median among the records. Some may be negative.

        Args:
            distances: In km, of the kind that the regimes divide.

        Returns:
            A row for each `imt`, `candidate` and `distance`, with its `weight`.

        Examples:
            >>> import seismocombo as sc
            >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
            >>> model = sc.combine(records, ["BooreEtAl2014", "ChiouYoungs2014"], sc.Recipe(imts=["PGA"]))
            >>> round(float(model.effective_weights([10])["weight"].sum()), 6)
            1.0
        """
        distances_km = np.array(list(distances), dtype=float)
        weights = [
            self.equation.median.compute_effective_weights(imt_index, distances_km)
            for imt_index in range(len(self.imts))
        ]
        labels = [self.imts, [candidate.name for candidate in self.pool], distances_km]
        index = pd.MultiIndex.from_product(labels, names=["imt", "candidate", "distance"])
        return pd.DataFrame({"weight": np.ravel(weights)}, index).reset_index()

    def with_validation(self, scores: pd.DataFrame) -> Self:
        """Return a copy that carries held-out scores, for its report and its file.

        Args:
            scores: The table of `sc.validate`, for the same records, pool and recipe.

        Examples:
            >>> import seismocombo as sc
            >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
            >>> model = sc.combine(records, ["BooreEtAl2014", "ChiouYoungs2014"], sc.Recipe(imts=["PGA"]))
            >>> scores = sc.validate(records, model.pool, model.recipe)
            >>> model.with_validation(scores).validation.empty
            False
        """
        return replace(self, validation=scores)

    def to_json(self) -> str:
        """Return the text of the model file.

        Examples:
            >>> import seismocombo as sc
            >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
            >>> model = sc.combine(records, ["BooreEtAl2014", "ChiouYoungs2014"], sc.Recipe(imts=["PGA"]))
            >>> import json
            >>> json.loads(model.to_json())["format"]
            'seismocombo-composite'
        """
        tables = {
            name: json.loads(getattr(self, name).to_json(orient="split", index=False))
            for name in _TABLE_NAMES
        }
        return serialize_document(
            self.equation,
            self.check_values,
            recipe=self.settings,
            priors=self.priors,
            provenance=self.provenance,
            tables=tables,
        )

    def save(self, path: str | Path) -> None:
        """Write the model file atomically.

        Args:
            path: The file, which is replaced if it exists.

        Examples:
            >>> import seismocombo as sc
            >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
            >>> model = sc.combine(records, ["BooreEtAl2014", "ChiouYoungs2014"], sc.Recipe(imts=["PGA"]))
            >>> model.save("model.json")
        """
        with stage_file(path) as staged_path:
            staged_path.write_text(self.to_json(), encoding="utf-8", newline="\n")

    @classmethod
    def load(cls, path: str | Path, relations: PoolLike = ()) -> Self:
        """Read a model file of this or any earlier release. It runs no code from the file.

        Args:
            path: The file that `save` or `seismocombo build` wrote.
            relations: Your own relations in the model, as marked functions or their Python files.

        Examples:
            >>> import seismocombo as sc
            >>> records = sc.read_flatfile("ridgecrest", where="mag >= 5.4")
            >>> model = sc.combine(records, ["BooreEtAl2014", "ChiouYoungs2014"], sc.Recipe(imts=["PGA"]))
            >>> model.save("model.json")
            >>> sc.Composite.load("model.json").imts
            ('PGA',)
        """
        document = read_document(path)
        relation_list = relations if isinstance(relations, list | tuple) else [relations]
        equation = decode_equation(document, str(path), relation_list)
        with translate_decoding_errors(str(path)):
            tables = {name: pd.DataFrame(**document["tables"][name]) for name in _TABLE_NAMES}
            options, priors, provenance = (dict(document[key]) for key in ("recipe", "priors", "provenance"))
            check_values = schema.CHECK_VALUES.decode(document["check_values"])
        return cls(equation, options, priors, provenance, check_values, **tables)

    @property
    def summary(self) -> dict[str, str]:
        """The main properties that distinguish this composite from others, as text by label."""
        return build_summary(self.equation, self.recipe, self.provenance, len(self.choice), self.validation)

    def __repr__(self) -> str:
        return format_summary_text(self.summary)

    def _repr_html_(self) -> str:
        weights = self.effective_weights().groupby("candidate", as_index=False)["weight"].mean()
        candidates = self.choice[["candidate", "prior_weight"]].merge(weights)
        ranked = candidates.rename(columns={"weight": "mean_weight"}).sort_values(
            "mean_weight", ascending=False
        )
        return format_summary_html(self.summary, {"Candidates": ranked, "Measures": self.measures})

    def _find_imt_index(self, imt: str) -> int:
        """Find the index of `imt` among the fitted measures, or raise an `InputError`."""
        (name,) = normalize_imts(imt)
        if name not in self.imts:
            raise InputError(
                "{imt} was not fitted. Choose from {available}.",
                code="imt_not_in_model",
                imt=name,
                available=", ".join(self.imts),
            )
        return self.imts.index(name)
