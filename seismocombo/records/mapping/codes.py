"""The codes that tables use for a faulting mechanism or a tectonic region."""

import numpy as np

# The rake in degrees of each mechanism, followed by its codes.
_MECHANISMS = {
    "strike-slip": (0.0, "SS", "S", "strike-slip faulting"),
    "reverse": (90.0, "R", "RV", "RS", "RF", "TF", "T", "thrust", "thrust faulting", "reverse faulting"),
    "normal": (-90.0, "N", "NF", "NM", "normal faulting"),
    "reverse-oblique": (50.0, "RO", "TS"),
    "normal-oblique": (-50.0, "NO", "NS"),
    "unknown": (np.nan, "U", "UN", "O", "oblique", "odd", "ALL", "unspecified", "undefined"),
}
RAKE_BY_MECHANISM = {name: rake for name, (rake, *_) in _MECHANISMS.items()}
MECHANISM_CODES = {str(code): name for name, (_, *codes) in _MECHANISMS.items() for code in (name, *codes)}

_REGION_ALIASES = {
    "crust": "crustal, active, active crust, active crustal, shallow crust, shallow crustal, ASC, ASCR, ACR, "
    "active shallow, active shallow crust, active shallow crustal, upper plate, deep crust, deep crustal, "
    "volcanic, geothermal, induced, cortical, cortical superficial, corticale, crostale, crustale",
    "stable": "stable crust, stable crustal, stable shallow, stable shallow crust, stable continental, "
    "SCR, SCC, stable continental crust, stable continental region, craton, cratonic, shield",
    "interface": "int, inter, sinter, interplate, megathrust, subduction interface, subduction interplate, "
    "plate interface, interplaca, interfaz, interfase, interplaque, interplacca",
    "slab": "inslab, intraslab, intra, sslab, subduction slab, subduction inslab, subduction intraslab, "
    "subduction intraplate, Benioff, deep slab, intraplaca intermedia, intraplaca de profundidad intermedia",
    # These name none of the four, so the earthquake's depth and magnitude decide.
    "": "unknown, undetermined, unclassified, undefined, other, mantle, upper mantle, outer rise, deep, "
    "non-subduction deep, Vrancea",
}
TECTONIC_REGION_CODES = {
    code: name for name, codes in _REGION_ALIASES.items() for code in (name, *codes.split(", "))
}
