"""Synthetic accelerograms in the CESMD, COSMOS, GeoNet, SMC and AFAD formats."""

import numpy as np
from simulated_waveforms import G

SAMPLE_COUNT = 1001
SHAPE = np.hanning(SAMPLE_COUNT) * np.cos(
    2 * np.pi * 2 * (np.arange(SAMPLE_COUNT) - SAMPLE_COUNT // 2) * 0.01
)
# Peaks in cm/s2. The horizontals' geometric mean is 200, and each is wide enough to fill its column.
FIRST_PEAK, SECOND_PEAK, VERTICAL_PEAK = 100.0, 400.0, 900.0


def format_columns(values, format_spec, column_count):
    cells = [format(value, format_spec) for value in values]
    return "\n".join(
        "".join(cells[start : start + column_count]) for start in range(0, len(cells), column_count)
    )


def build_header_values(count, unknown, values):
    return [values.get(field_number, unknown) for field_number in range(1, count + 1)]


def build_cesmd_channel(direction, peak, location="", channels=3, corrected=True):
    header = f"""\
Uncorrected Accelerogram Data             Processed: 03/05/21, NET
Rcrd of Wed Mar  3, 2021 21:06:00.0 PST
                                        (Origin(NET): 03/04/21, 05:06:07.2 UTC)
1234.XX.AAA.--.HN                    Start time:  3/03/21, 21:06: 9.0 PST (GPS)
Station Id. AAA     35.100N, 118.000W    Model   s/n 1  ({channels} Chns of {channels:2} at Sta)
Town - Fire Station                       NET   Data: Acceleration
Chan  1: {direction:27}{location and "Location: " + location}
Hypocenter(NET): 35.000N, 118.000W, H=8km.     ML=5.9, Mw=6.1(NET)"""
    end = "/&  ----------  End of data for channel  1  ----------\n"
    if not corrected:
        samples = format_columns(peak / G * SHAPE + 0.01, "9.6f", 8)
        return (
            f"{header}\n {SAMPLE_COUNT} Accelerogram points at 100 pts/sec in units of g.\n{samples}\n{end}"
        )
    return f"""\
Corrected accelerogram   1234.XX.AAA.--.HN       Chan  1: {direction}     from
{header}
Accelerogram bandpass filtered with 3 dB pts at   .20 and 40.00 cyc/sec
  {SAMPLE_COUNT} points of instrument- and baseline-corrected accel, veloc and displ data
  {SAMPLE_COUNT} points of accel data equally spaced at  .010 sec, in cm/sec2. (8f10.5)
{format_columns(peak * SHAPE, "10.5f", 8)}
  {SAMPLE_COUNT} points of veloc data equally spaced at  .010 sec, in cm/sec.  (8f10.5)
{format_columns(SHAPE, "10.5f", 8)}
{end}"""


def build_cesmd_files(**options):
    directions = {" 90 Deg": FIRST_PEAK, " Up": VERTICAL_PEAK, "360 Deg": SECOND_PEAK}
    return [
        "".join(build_cesmd_channel(direction, peak, **options) for direction, peak in directions.items())
    ]


def build_cosmos_channel(
    code, peak, description=None, location="", integers=None, reals=None, counts=False, seed=""
):
    integer_values = {19: 4, 40: 2021, 42: 3, 43: 4, 44: 5, 45: 6, 54: code} | (integers or {})
    real_values = {
        1: 35.1,
        2: -118,
        4: 0.4,
        10: 35,
        11: -118,
        12: 8,
        13: 6.1,
        15: 5.9,
        22: 2,
        30: 9,
        42: 5,
        47: 2,
    }
    real_values |= {62: 10, 63: SAMPLE_COUNT / 100} | (reals or {})
    samples = format_columns(peak * SHAPE, "10.5f", 8)
    kind, unit = "Corrected acceleration", "cm/sec2(04),Format=(8F10.5)"
    if counts:
        samples = format_columns(np.rint(peak / G * 5e6 * SHAPE - 9e4).astype(int), "8d", 10)
        kind, unit = "Raw acceleration counts", "counts (50),Format=(10I8)"
    return f"""\
{kind:26}(Format v01.20 with 13 text lines)
Record of an invented earthquake
Hypocenter: 35.0000  -118.0000  H=  8km Mw=6.1
Origin: 2021/03/04 05:06:07    UTC
Statn No: 02-000001 Code:XX-AAA    NET  Town - Fire Station
Coords: 35.1000 -118.0000  Site Geology:
Recorder:
Rcrd start time: 2021/03/04 05:06:09.000 UTC
Sta Chan   1:{description or f"{code} Deg"} (Rcrdr Chan  1) Location:{location}
Raw record length =   10.010 sec
Processed:
{"No filtering!" if counts else "Record filtered below  0.20 Hz (periods over 5.0 secs), and above 40.0 Hz"}
Values used when parameter or data value is unknown/unspecified:   -999, -999.0
 100 Integer-header values follow on  10 lines, Format= (10I8)
{format_columns(build_header_values(100, -999, integer_values), "8d", 10)}
 100 Real-header values follow on  20 lines, Format =(5F15.6)
{format_columns(build_header_values(100, -999, real_values), "15.6f", 5)}
   1 Comment line(s) follow, each starting with a "|":
|{seed and f"<SCNL>AAA.{seed}.XX.--"}
    {SAMPLE_COUNT} acceleration pts, approx   10 secs, units={unit}
{samples}
End-of-data for Chan  1 acceleration
"""


def build_cosmos_files(**options):
    directions = ((90, FIRST_PEAK, None), (400, VERTICAL_PEAK, "Up"), (360, SECOND_PEAK, None))
    channels = [build_cosmos_channel(*direction, **options) for direction in directions]
    velocity = channels[0].replace("Corrected acceleration", "Corrected velocity    ")
    return ["".join(channels) + velocity * ("counts" not in options)]


def build_geonet_files(corrected=True):
    table = np.zeros((10, 10))
    table[0], table[1, 8:], table[3, 8:] = (2021, 3, 4, 5, 6, 72, 0, 0, 2021, 3), (4, 5), (6, 9000)
    table[6, 5] = 0.01
    text = ""
    for direction, peak in (("N28W", FIRST_PEAK), ("S62W", SECOND_PEAK), ("Up", VERTICAL_PEAK)):
        text += f"""\
{"Corrected" if corrected else "Uncorrected"} accelerogram 20210304_050607_AAA_20 Network
Site AAA       41 06 00S  176 30 00W     File:  20210304_050609_AAA
Town Fire Station
Instrument
Resolution:
Accelerogram 20210304_050607_AAA_20
Near Town
2021 March  4         05:06:07 UT
Epicentre  41 00 00S 176 30 00W  Bearing N00E  Dist   11km  Depth    8km Mw 6.10
Number of points  {SAMPLE_COUNT}    Duration  10.00 sec
Data at 0.010 sec intervals
{"Band-pass filter transition bands are .10-.20 Hz and 24.50-25.50 Hz" if corrected else "Data is unfiltered"}
Component {direction}
Acceleration:  peak  {10 * peak} mm/s/s at   5.00 sec
Velocity:
Displacement:
{format_columns(table[:4].ravel().astype(int), "8d", 10)}
{format_columns(table[4:].ravel(), "8.4f", 10)}
{format_columns(10 * peak * SHAPE + 50 * (not corrected), "8.2f", 10)}
{format_columns(SHAPE, "8.2f", 10)}
"""
    return [text]


def build_smc_files(integers=None, reals=None, first_line="2 CORRECTED ACCELEROGRAM"):
    real_values = {2: 100, 3: 35, 4: -118, 5: 8, 6: 6.1, 8: 5.9, 11: 35.1, 12: -118, 33: 0.2} | (reals or {})
    files = []
    for direction, peak in ((90, FIRST_PEAK), (None, VERTICAL_PEAK), (360, SECOND_PEAK)):
        integer_values = {
            13: 90 if direction else 0,
            14: direction or -32768,
            16: 2,
            17: SAMPLE_COUNT,
            30: 1234,
        } | (integers or {})
        files.append(f"""\
{first_line}
*
\0\0\0\0
     2021  03  04    0506 Town
Moment Mag=      6.1
station = Town, Fire Station             component= {direction or "up"}
epicentral dist =     11.1
inst type=
*
*
*
{format_columns(build_header_values(48, -32768, integer_values), "10d", 8)}
{format_columns(build_header_values(50, 1.7e38, real_values), "15.7E", 5)}
|
| 2 comment lines
{format_columns(peak * SHAPE, "10.3E", 8)}
""")
    return files


def build_afad_files():
    samples = np.outer(SHAPE, (FIRST_PEAK, VERTICAL_PEAK, SECOND_PEAK)) + 3
    text = f"""\
STRONG GROUND MOTION RECORDS OF TURKIYE
PLACE                   : ŞEHİR
EARTHQUAKE DATE         : 2021/03/04 05:06:07 (GMT)
EPICENTER COORDINATES   : 38.00000N-30.00000E
EARTHQUAKE DEPTH (km)   : 8.0
EARTHQUAKE MAGNITUDE    : 6.1 Mw
STATION ID              : 0101
STATION COORDINATES     : 38.10000N-30.00000E
RECORD TIME             : 04/03/2021 05:06:09.000000 (GMT)
NUMBER OF DATA          : {SAMPLE_COUNT}
SAMPLING INTERVAL (sec) : 0.01
Copyright
       N-S          U-D          E-W
{format_columns(samples.ravel(), "13.6f", 3)}
"""
    return [text.encode("cp1254")]
