"""The options of the composite's logic tree, which several commands share."""

import re
from pathlib import Path
from typing import Annotated

import typer

from seismocombo.core.errors import InputError

Branches = Annotated[
    int | None,
    typer.Option("--branches", help="Branches of the median: 1, 3, 5 or 7. [default: 3; non-ergodic, 7]"),
]
Samples = Annotated[
    int | None,
    typer.Option(
        "--samples",
        help="With --nonergodic: the number of sampled maps, as branches, for fractiles and risk.",
    ),
]
SigmaSpread = Annotated[
    float,
    typer.Option(
        "--sigma-spread", help="Add three branches of sigma, with this coefficient of variation, such as 0.1."
    ),
]
Station = Annotated[
    str | None,
    typer.Option("--station", help="A recorded station_id: use its term and single-station sigma."),
]
Region = Annotated[
    list[str] | None,
    typer.Option(
        "--region", help="The tectonic region that a model serves; once for each. [default: its own]"
    ),
]
Weight = Annotated[
    float,
    typer.Option(
        "--weight", help="The composite's share of its region. The tree's own branches keep the rest."
    ),
]
SigmaMuFloor = Annotated[float, typer.Option("--sigma-mu-floor", help="The minimum sigma_mu, in ln units.")]
Sigma = Annotated[
    str,
    typer.Option("--sigma", metavar="fitted|candidates", help="The fitted sigma, or the candidates' own."),
]
Scaling = Annotated[
    bool,
    typer.Option("--scaling", help="13 branches that also differ in scaling with magnitude and distance."),
]
Amplification = Annotated[
    Path | None,
    typer.Option(
        "--amplification",
        help="Your table for one unrecorded site: imt or period, amplification, sigma_ln and reference_vs30; "
        "for nonlinear soil, also rock_level and scatter_ln. It gives single-station sigma.",
    ),
]
Component = Annotated[
    str | None,
    typer.Option(
        "--component", help="Convert to this horizontal component, as RotD100. [default: the model's]"
    ),
]
Damping = Annotated[
    float | None,
    typer.Option("--damping", help="The damping of SA as a fraction, from 0.005 to 0.3. [default: 0.05]"),
]
VerticalRatio = Annotated[
    Path | None,
    typer.Option("--vertical-ratio", help="The model.json of a V/H model, to give vertical motion."),
]
Correlation = Annotated[
    str | None,
    typer.Option(
        "--correlation",
        help="AvgSA: OpenQuake's model between periods, such as eshm20 or akkar. [default: baker_jayaram]",
    ),
]
AvgPeriods = Annotated[
    str | None, typer.Option("--avg-periods", metavar="T,T,...", help="The periods of AvgSA, in s.")
]
AvgBand = Annotated[
    str | None,
    typer.Option(
        "--avg-band",
        metavar="FROM,TO,COUNT",
        help="The periods of AvgSA(T), as multiples of T. [default: 0.2,1.5,10]",
    ),
]


def parse_numbers(text: str | None, option: str) -> list[float] | None:
    """Parse the list of numbers in `text`, the value of `option`. None stays None."""
    try:
        return None if text is None else [float(token) for token in re.split(r"[\s,;]+", text.strip(" []()"))]
    except ValueError:
        raise InputError(
            "{option} is {text!r}. Write numbers with commas between them, as 0.5,1,2.",
            code="invalid_number_list",
            option=option,
            text=text,
        ) from None
