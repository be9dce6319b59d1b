"""Figures. Each takes `ax=` and returns its matplotlib axes, or an array of them if it has several panels."""

from seismocombo.plot.figures import off_screen, save
from seismocombo.plot.hazard import hazard_curves, hazard_spectra
from seismocombo.plot.hazard_change import hazard_change_map, hazard_ratio_map, site_spectra
from seismocombo.plot.magnitude_distance import coverage, uncertainty_map
from seismocombo.plot.nonergodic_maps import network_map, sigma_mu_map, term_map
from seismocombo.plot.pool_ratio import pool_ratio
from seismocombo.plot.residual_plots import residual_distribution, residual_trend, residuals
from seismocombo.plot.sammon_map import model_space
from seismocombo.plot.scaling import attenuation, magnitude_scaling, trellis, vs30_scaling
from seismocombo.plot.scores import held_out, held_out_by_measure, localised_error, ranking
from seismocombo.plot.sensitivity import tornado
from seismocombo.plot.spectral import sigma, spectra
from seismocombo.plot.structure import components, local_models, memberships, regimes, weights

__all__ = [
    "attenuation",
    "components",
    "coverage",
    "hazard_change_map",
    "hazard_curves",
    "hazard_ratio_map",
    "hazard_spectra",
    "held_out",
    "held_out_by_measure",
    "local_models",
    "localised_error",
    "magnitude_scaling",
    "memberships",
    "model_space",
    "network_map",
    "off_screen",
    "pool_ratio",
    "ranking",
    "regimes",
    "residual_distribution",
    "residual_trend",
    "residuals",
    "save",
    "sigma",
    "sigma_mu_map",
    "site_spectra",
    "spectra",
    "term_map",
    "tornado",
    "trellis",
    "uncertainty_map",
    "vs30_scaling",
    "weights",
]
