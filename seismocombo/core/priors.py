"""Every constant that affects a result of the default fit, with its reason. A model file records them."""

from dataclasses import dataclass, replace
from typing import Self

from seismocombo.core.imts import ImtType


@dataclass(frozen=True)
class Priors:
    """A `_spread` is a prior standard deviation in ln units, and a `_strength` is a pseudo-count."""

    # --- Aleatory variability, where the records cannot determine it
    # Typical of published models: sigma, tau / sigma, and phi_S2S / phi.
    typical_sigma: float = 0.72
    tau_share: float = 0.5
    site_share: float = 0.6
    # The number of earthquakes or stations that moves a variance half way from the typical one.
    variance_strength: float = 8.0

    # --- Outliers
    # The prior share of earthquakes, stations or records with each kind of error. The table updates it.
    outlier_share: float = 0.001
    # Real terms have heavy tails, which are inliers: (their share, their multiple of the standard deviation).
    inlier_tail_mixture: tuple[float, float] = (0.05, 2.0)
    # The ln factor of the commonest error of unit or gain: m/s2 read as g.
    gain_error: float = 2.2834
    # The spread of an error that is not a wrong unit, and so can be of any size.
    outlier_spread: float = 4.0
    # Entire regions differ from their pool by this much, so a smaller residual is never an outlier.
    max_regional_offset: float = 0.8
    # Few models were fitted below this magnitude, so there all their magnitude slopes may be wrong.
    min_fitted_magnitude: float = 3.0
    # The width of the basis functions of the trend about which outliers are judged.
    trend_basis_width: float = 0.8
    # A distance at which this many records are outliers, and this share of them, is a sentinel for "unknown".
    sentinel_count: int = 5
    sentinel_share: float = 0.25
    # An earthquake's weight in tau falls from 1 to 0 between these z-scores. A tenfold one is beyond them.
    event_taper: tuple[float, float] = (2.5, 4.0)
    # The most by which one record moves its site's term.
    max_record_influence: float = 0.48
    # The looser limit on the residual from which the fields of its neighbours and paths are fitted.
    max_field_influence: float = 0.6
    # The largest slope in ln period of a lone record's part in that term.
    max_record_slope: float = 0.15

    # --- The loss of weak records
    # The prior spreads of ln sigma, of its change from M 4.5 to 5.5, and of its slope in ln distance.
    loss_scale_spreads: tuple[float, float, float] = (10.0, 0.3, 0.1)
    # The log-likelihood gains over which a loss's weight rises from 0 to 1. A complete table gains up to 7.
    loss_evidence: tuple[float, float] = (8.0, 10.0)
    # Between these widths in ln units, a visible trigger level becomes a gradual loss that must be inferred.
    loss_widths: tuple[float, float] = (0.15, 0.3)
    # A gradual loss is inferred from the shape of the scatter, which fewer earthquakes do not determine.
    min_gradual_loss_event_count: int = 8
    # It counts as its mean ln bias rises over this range, from this magnitude (or among the largest quarter
    # of the records). Most networks lose some records of earthquakes too small to matter for hazard.
    relevant_loss_biases: tuple[float, float] = (0.035, 0.05)
    relevant_loss_magnitude: float = 4.5
    # Scenarios this many sigmas above the level are fitted: 84% of them trigger, and the bias is small.
    trigger_margin: float = 1.0
    # A gradual loss stays informative further below its level: by this many sigmas of bias per unit of width.
    max_bias_per_width: float = 4.0
    min_retained_share: float = 0.3
    # The largest factor by which the scatter of the retained records is widened.
    max_scatter_stretch: float = 1.5

    # --- Excluding a candidate
    # Valid models diverge within this margin of their minimum magnitude (below M 5 for tectonic models) and
    # beyond this distance in km, so the distance from the pool is measured between those limits.
    core_margin: float = 1.0
    core_distance: float = 200.0
    # A candidate far from the pool is kept unless its squared error is this multiple of the best one's.
    tolerated_error: float = 1.3
    # Two candidates that differ by a constant, within this rms, are duplicates. The fit has its own constant,
    # so a duplicate is kept only if it halves the error.
    duplicate_tolerance: float = 0.15
    tolerated_copy_error: float = 0.5

    # --- The anchor
    # The shrinkage of its weights toward the prior weights. Unpenalised weights extrapolate worse.
    prior_weight_strength: float = 80.0

    # --- Components. Spreads are multiples of the candidates' own spread along each
    # A direction with a smaller share of the candidates' variance only separates near-duplicates.
    min_variance_share: float = 0.002
    max_components: int = 10
    # The anchor leaves little to adjust overall, but one regime may follow a different candidate.
    component_spread: float = 0.25
    component_step: float = 1.5
    # The shrinkage of each learned prior variance toward its family's, and of that toward its initial value.
    membership_strength: float = 3.5

    # --- The constant, its step at a regime boundary, and the regional terms
    # For terms in one predictor, and in two. Together they give the 0.35 by which regions differ from a pool.
    regional_spread: float = 0.1
    joint_spread: float = 0.19
    # An offset beyond this many standard deviations widens the constant's prior, so no other term absorbs it.
    offset_sigmas: float = 2.0
    # Widths of the Gaussian basis functions, in magnitude or ln units: in one predictor, and in two.
    basis_width: float = 0.45
    joint_basis_width: float = 0.8

    # --- Regimes
    # The log Bayes factors between which a boundary's weight rises continuously from 0 to 1.
    boundary_evidence: tuple[float, float] = (1.0, 4.0)
    # The range in km of the trial boundaries, and their half-widths as shares of their distances.
    boundary_range: tuple[float, float] = (5.0, 400.0)
    boundary_half_widths: tuple[float, float] = (0.25, 0.6)

    # --- The weights of the records
    # Few earthquakes may all be atypical, undetectably. Their variance is doubled at this count.
    variance_inflation_event_count: float = 10.0
    # With this many stations, the weights treat half of a station's variance as common to its records.
    shared_variance_station_count: float = 5.0
    # Earthquakes within (km, days) of one another form a sequence; undated ones within half the distance.
    sequence_links: tuple[float, float] = (30.0, 180.0)
    # A sequence has its own level and pattern in distance and site. They have this spread, and are
    # correlated over this span of magnitude or ln distance.
    pattern_spread: float = 0.25
    redundancy_span: float = 0.7
    # So does a basin, which is the sites within this radius in km.
    basin_radius: float = 30.0
    # A sequence counts as at most this many earthquakes near a scenario.
    max_sequence_count: float = 5.0
    # Degrees of freedom of the Student t distribution that down-weights an outlying earthquake.
    event_dof: float = 5.0
    # One earthquake's records share paths, so they constrain trends as at most this many independent records.
    record_cap: float = 4.0
    cap_spread: float = 1.2

    # --- Correlation lengths along the spectrum, in ln period
    # Of the residuals, the anchor's weights, and the regional coefficients.
    residual_correlation_length: float = 0.3
    anchor_correlation_length: float = 0.6
    coefficient_correlation_length: float = 2.5
    # A candidate's weight tapers to 0 over this span before its longest period: a factor of four.
    candidate_taper: float = 1.386
    # Shared parameters are estimated near these periods in s, at measures with this share of the records.
    key_periods: tuple[float, ...] = (0.01, 0.3, 1.5)
    min_key_share: float = 0.3

    # --- Sigma
    # A sigma that is constant in magnitude averages its authors' data: too large for large earthquakes.
    constant_sigma_weight: float = 0.01
    # That weight applies only if this share of the prior weight is on sigmas that decrease by this much.
    varying_sigma_share: float = 0.3
    min_sigma_decrease: float = 0.05
    # The part of a published tau that is between regions. Sigma_mu holds that, so it is not counted twice.
    regional_tau: float = 0.15
    # The candidates' own sigma counts as this many well-recorded sequences.
    sigma_strength: float = 1.5
    # A sequence with this many records near a scenario counts as half of a well-recorded one.
    half_weight_record_count: float = 8.0
    # Sigma returns to the candidates' own over this gap in magnitude to the nearest earthquake.
    sigma_taper_length: float = 0.35

    # --- Station terms
    # The share of a term's variance that depends on magnitude, and its correlation length in magnitude units.
    magnitude_share: float = 0.3
    decay_length: float = 1.2
    # Soil is linear up to this PGA in g. Above it and above its records, a soft site may lose this share of
    # its term, and a site with Vs30 of `linear_vs30` none.
    max_linear_pga: float = 0.05
    nonlinear_share: float = 0.5
    linear_vs30: float = 1100.0

    # --- Source, site and path terms. fitting/nonergodic/fields.py builds their fields
    # Correlation lengths in km, and spreads: of a source region; of a site's region, its neighbourhood and
    # the station, within whose length sensors are on the same soil.
    source_length: float = 100.0
    source_spread: float = 0.16
    site_lengths: tuple[float, float, float] = (80.0, 8.0, 1.0)
    site_spreads: tuple[float, float, float] = (0.19, 0.15, 0.32)
    # Paths that start within this length share a term to a region, and another to a station.
    path_length: float = 40.0
    path_spreads: tuple[float, float] = (0.25, 0.15)
    # The decay with distance depends on the depth of the source, and on the Vs30 of the site, since soil
    # traps surface waves and is nonlinear near the source. Each holds over a crustal province of this length.
    attenuation_spread: float = 0.13
    attenuation_length: float = 200.0
    # The correlation lengths in ln distance, and in ln depth or ln Vs30.
    distance_length: float = 1.0
    covariate_length: float = 0.5
    # The share of a site field that depends on Vs30.
    vs30_share: float = 0.6
    # Frequency content hardly changes above this magnitude. Below, terms decorrelate over this length.
    corner_magnitude: float = 5.5
    corner_length: float = 0.8
    # What never repeats: by sequence; by earthquake; within one, by region; by record.
    aleatory_spreads: tuple[float, float, float, float] = (0.06, 0.25, 0.25, 0.25)
    # The number and size of the blocks of records from which variances are estimated. More score no better.
    likelihood_blocks: tuple[int, int] = (16, 450)
    # Measures that have this share of their records in common share one posterior variance.
    band_overlap: float = 0.8
    # The path term from the hypocentre fades within this many rupture lengths. All terms are constant within
    # this Rrup in km, where the median saturates.
    path_rupture_lengths: float = 3.0
    min_term_distance: float = 10.0
    # The share of the median's increase with magnitude that the terms may cancel. The rest is a margin for
    # scenarios off the grid, and for the loss of site terms in strong shaking.
    max_term_slope_share: float = 0.5
    # The term of a station or record is clipped at this many standard deviations.
    clip_sigmas: float = 3.0
    # The shrinkage of each field's variance toward its prior times a common level, and of that toward 1.
    field_strength: float = 16.0
    level_strength: float = 3.0
    # The terms are linear between magnitudes this far apart.
    term_magnitude_step: float = 0.5
    # Records absorb a constant error long before they explain a term: half of its variance where they explain
    # 8%, as a single exact record would, and nearly all where they explain 40%, as within a network.
    absorption_exponent: float = 8.0

    # --- Periods that were not fitted
    # The lengths in ln period of a term's smooth and rough correlation, and the share of the rough one.
    term_period_lengths: tuple[float, float] = (1.35, 0.45)
    rough_share: float = 0.1
    # Below the first period in s, an oscillator follows the slower motion of the ground. Below the second, SA
    # tends to PGA, which comes from periods about e times the first.
    saturation_period: float = 0.06
    pga_transition_period: float = 0.04
    # Below this period in s, the median's departure from the candidates has this fraction of its usual slope.
    plateau_period: float = 0.1
    plateau_slope: float = 0.02
    # Its variance along the spectrum is this share of its parameter variance plus its square.
    spectral_share: float = 0.3

    # --- Extrapolation. Distances from the records are in magnitude units
    # The equivalent of a factor of e in distance, and in period.
    per_ln_distance: float = 0.8
    per_ln_period: float = 2.1
    # Tolerated gaps, which any flatfile has: between its records, and beyond its depths (in ln km).
    tolerated_gap: float = 0.2
    tolerated_ln_depth: float = 0.9
    # The adjustment tapers off over the first length. Over the second, sigma_mu grows to the candidates'
    # spread, and its parameter part falls to the spread that follows.
    taper_length: float = 0.75
    ramp_length: float = 1.5
    far_parameter_spread: float = 0.05
    # Candidates share data and forms, so they can agree more closely than the truth warrants.
    min_spread: float = 0.25
    # The share of the anchor's decay with distance that the adjustment may cancel. The rest is a margin for
    # scenarios between the grid's points.
    max_slope_share: float = 0.5
    # While it tapers, it may cancel this share of the anchor's magnitude slope, which leaves half between the
    # grid's points. The constraint phases in between these two taper fractions.
    max_magnitude_slope_share: float = 0.3
    taper_thresholds: tuple[float, float] = (0.1, 0.3)
    # The slope per magnitude unit that is assumed for a saturated anchor.
    saturated_slope: float = 0.1
    # The part that cannot taper monotonically remains, on Gaussian basis functions of this width. Wider ones
    # spread it from the fault, where the anchor saturates, to sites that need none; narrower ones oscillate
    # between the grid's points.
    remainder_width: float = 0.6
    # Its spread, in multiples of the adjustment. Less distorts the fit, and more raises great earthquakes.
    remainder_spread: float = 1.5
    # An earthquake is near a scenario if it has a record this close in magnitude, ln distance and ln Vs30.
    near_length: float = 0.4
    # With fewer earthquakes near a scenario, the candidates' average lies within this many sigma_mu of the
    # median. Without those earthquakes the median would return to it.
    sufficient_earthquake_count: float = 5.0
    max_departure_sigmas: float = 1.15

    # --- Other components
    # How far a region's ln(RotD100 / RotD50) may differ from the published one, which varies this much with
    # magnitude and distance; and its standard deviations between earthquakes, stations and records.
    rotd100_ratio_spread: float = 0.02
    rotd100_ratio_sds: tuple[float, float, float] = (0.015, 0.03, 0.075)
    # The number of earthquakes, stations or records that moves a V/H correlation half way from the typical.
    vertical_correlation_strength: float = 20.0

    # --- Magnitudes of another type than Mw
    # How far a scale may differ from Mw, in magnitude units.
    magnitude_type_spread: float = 0.25

    def adapt_to(self, imt_type: ImtType) -> Self:
        """Return the priors for a measure of `imt_type`, with its own typical sigma and response to gain."""
        return replace(
            self,
            typical_sigma=self.typical_sigma * imt_type.sigma_scale,
            gain_error=self.gain_error * max(imt_type.gain_exponent, 1),
            max_regional_offset=self.max_regional_offset * max(imt_type.sigma_scale, 1.0),
        )

    @property
    def typical_variances(self) -> tuple[float, float, float]:
        """The squares of the typical tau, phi_S2S and phi_SS."""
        between = (self.typical_sigma * self.tau_share) ** 2
        within = self.typical_sigma**2 - between
        return between, within * self.site_share**2, within * (1 - self.site_share**2)


PRIORS = Priors()
