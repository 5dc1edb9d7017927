"""A table with a column of every sort, and the ways in which programs respell or coarsen each."""

import numpy as np
import pandas as pd


def people(rows, seed=0):
    rng = np.random.default_rng(seed)
    codes = [f"{group:03}.{detail}" for group in range(5, 400, 9) for detail in (1, 2, 83)] + [
        "V57",
        "V58.1",
        "E88",
    ] * 9
    seen = pd.Timestamp("2019-01-01", tz="UTC") + pd.to_timedelta(rng.integers(0, 10**8, rows), unit="s")
    return pd.DataFrame(
        {
            "age": rng.integers(18, 100, rows),
            "born": pd.Timestamp("1930-01-01") + pd.to_timedelta(rng.integers(0, 25_000, rows), unit="D"),
            "seen": seen.tz_convert("America/Chicago"),
            "stay": pd.to_timedelta(60 * rng.integers(10, 20_000, rows), unit="s"),
            "woke": pd.to_datetime(60 * rng.integers(0, 1440, rows), unit="s").time,
            "weight change": rng.normal(0, 900, rows).round(2),
            "crp": rng.gamma(1.5, 20, rows).round(2),
            "code": rng.choice(codes, rows),
            "zip": [f"{number:05}" for number in rng.choice(np.arange(1000, 9000, 37), rows)],
            "died": rng.integers(0, 2, rows),
            "smoker": rng.choice(np.array([True, False, None]), rows),
            "ward": rng.choice(["medical", "surgical", "Zürich", "NA"], rows),
        }
    )


def dated(pattern):
    return lambda column: column.dt.strftime(pattern)


def negative(pattern):
    return lambda column: column.map(lambda value: pattern.format(-value) if value < 0 else str(value))


def banded(label, width=10):
    return lambda column: (column // width * width).map(lambda low: label(low, low + width))


# These lose nothing, so a table reads the same with them.
SPELLINGS = {
    "born": [
        *map(dated, ["%d%b%Y", "%d%b%y", "%d/%m/%y", "%m/%d/%Y", "%d-%b-%y", "%B %d, %Y", "%Y%m%d", "%d.%m.%Y"]),
        lambda column: column.dt.strftime("%d%b%Y").str.upper(),
        dated("%Y年%m月%d日"),
    ],
    "seen": [
        lambda column: column.dt.tz_localize(None),
        lambda column: column.dt.tz_convert(None),
        lambda column: column.dt.tz_convert("Asia/Tokyo"),
        *map(dated, ["%d%b%Y:%H:%M:%S", "%d%b%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%Y-%m-%dT%H:%M:%S%z"]),
        *map(dated, ["%Y%m%d%H%M%S", "%Y%m%dT%H%M%S%z", "%a %b %d %H:%M:%S %Y", "%d-%b-%y %I.%M.%S.000000 %p"]),
    ],
    "stay": [
        lambda column: column.astype(str),
        lambda column: column.map(lambda stay: str(stay.to_pytimedelta())),
        lambda column: column.map(pd.Timedelta.isoformat),
        lambda column: column.dt.total_seconds(),
        lambda column: column.dt.total_seconds() / 60,
        lambda column: (column.dt.total_seconds() / 60).map("{:g} mins".format),
    ],
    "woke": [
        lambda column: column.map(lambda time: time.strftime("%H:%M")),
        lambda column: column.map(lambda time: time.strftime("%I:%M %p").lstrip("0")),
        lambda column: column.map(lambda time: time.strftime("%H%M")),
    ],
    "weight change": [*map(negative, ["\u2212{}", "({})", "{}-", "\u2013{}", "-{:,}"])],
    "code": [
        lambda column: column.str.lstrip("0"),
        lambda column: column.str.lower(),
        lambda column: column.replace("V58.1", "V581"),
    ],
    "zip": [lambda column: column.astype(int)],
    "died": [lambda column: column.astype(bool), lambda column: column.map({0: "No", 1: "Yes"})],
    "smoker": [
        lambda column: column.map({True: "TRUE", False: "FALSE", None: "NA"}),
        lambda column: column.astype(float),
    ],
    "ward": [
        lambda column: column.replace("NA", None),
        lambda column: column.str.upper(),
        lambda column: column.replace("Zürich", "Zurich"),
        lambda column: column.map("b'{}'".format),
    ],
}

# These lose detail, so the real tables must be put in the same form.
FORMS = {
    "age": [
        banded(lambda low, high: f"{low}-{high - 1}"),
        banded(lambda low, high: f"{low} to {high - 1} years", 5),
        banded(lambda low, high: f"[{low}-{high})"),
        banded(lambda low, high: f"{low}\u2013{high}"),
        banded(lambda low, high: f"{low}s"),
        banded(lambda low, high: "<30" if low < 30 else "90+" if low >= 90 else f"{low}-{high - 1}"),
        banded(lambda low, high: f"[{low}, {high}["),
        banded(lambda low, high: f"[{low:.0e},{high:.0e})"),
        banded(lambda low, high: f"{low} <= age < {high}"),
        banded(lambda low, high: f"{low // 10}: {low}-{high - 1}"),
        banded(lambda low, high: f"Y{low}-{high - 1}"),
        banded(lambda low, high: f"{low}-"),
        banded(lambda low, high: low),
        banded(lambda low, high: low + 5),
        banded(lambda low, high: high - 1, 5),
        lambda column: column.round(-1),
        lambda column: pd.cut(column, [0, 40, 65, 100]).astype(str),
        lambda column: pd.cut(column, [0, 40, 65, 100], labels=["0-40", "40-65", "65-100"]).astype(str),
        lambda column: column.astype(str).mask(column >= 90, "90+"),
    ],
    "born": [
        *map(dated, ["%Y-%m", "%b %Y", "%m/%Y", "%Y-%m-01", "%Y-%m-15", "%Y-07-01", "%Y%m"]),
        *map(dated, ["%Y-%m-XX", "00/%m/%Y", "XX/XX/%Y", "01/01/%Y", "%G-W%V"]),
        lambda column: column.dt.year,
        lambda column: column.dt.year // 10 * 10,
        lambda column: column.dt.year.astype(str).mask(column.dt.year < 1935, "<1935"),
        lambda column: column.dt.to_period("Q").astype(str),
        lambda column: column.dt.to_period("W-SAT").dt.start_time,
        lambda column: column + pd.offsets.MonthEnd(0),
        lambda column: banded(lambda low, high: f"{low}-{high - 1}", 5)(column.dt.year),
    ],
    "seen": [
        lambda column: column.dt.tz_convert(None).dt.floor("h"),
        lambda column: column.dt.tz_convert(None).dt.date,
    ],
    "stay": [lambda column: column.dt.days],
    "woke": [lambda column: column.map(lambda time: f"{time.hour}:00")],
    "crp": [lambda column: column.astype(str).mask(column < 8, "<8")],
    "code": [
        lambda column: column.str[:3],
        lambda column: column.str[:2] + "**",
        lambda column: column.where(column.str.endswith(".1"), "Other"),
        lambda column: column.str[:3].where(column < "2", "Other"),
    ],
    "zip": [lambda column: column.str[:3] + "XX"],
}
