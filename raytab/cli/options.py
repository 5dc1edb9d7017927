"""Options that several commands share, and how they map to a job's keys."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

# Headings in `--help`.
_TABLES = "Reading tables"
_RUNNING = "Running"
ATTACKER = "A stronger attacker"
OTHER = "Other settings"
_RISKS = "Singling out, linkability and inference"
_CLAIMS = "Testing a claim of differential privacy"

JobFile = Annotated[Path, Argument(metavar="JOB.yaml", help="The job file.")]
Out = Annotated[str, Option(metavar="DIR", help="The folder or URI for the result and the report.")]
OptionalOut = Annotated[
    str | None, Option(metavar="DIR", help="The folder or URI for the results. By default, one in raytab-out/.")
]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change one setting. Repeatable.", rich_help_panel=OTHER),
]
Seed = Annotated[
    int | None, Option(min=0, help="The seed of every random choice. By default, 0.", rich_help_panel=OTHER)
]
Shadows = Annotated[
    str | None, Option(metavar="N|auto", help="How many shadow models to train.", rich_help_panel=ATTACKER)
]
Policy = Annotated[
    Path | None, Option(metavar="FILE", help="A YAML file with the budget and table options. Flags cannot loosen it.")
]
MaxRows = Annotated[
    int | None, Option(help="The most rows scored from each real table. By default, 20,000.", rich_help_panel=OTHER)
]
MaxAuc = Annotated[float | None, Option(help="Budget for the worst-case AUC.")]
MaxTpr = Annotated[str | None, Option(metavar="TPR@FPR", help="Budget for the worst-case TPR, as in 0.05@0.01.")]
Attacks = Annotated[
    list[str] | None,
    Option("--attack", metavar="NAME", help="Run only these; `default` names the usual set.", rich_help_panel=OTHER),
]
MaxRisk = Annotated[
    float | None, Option(help="Budget for each of these risks: 0 is no leak, and 1 a copy.", rich_help_panel=_RISKS)
]
Secret = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="What the attacker guesses. Repeatable. By default, each.", rich_help_panel=_RISKS),
]
Known = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="What it knows. Repeatable. By default, all the rest.", rich_help_panel=_RISKS),
]
Link = Annotated[
    list[str] | None,
    Option(
        metavar="COLUMN,COLUMN",
        help="A set of columns to link to the rest, or to a second --link. By default, several are tried.",
        rich_help_panel=_RISKS,
    ),
]
ClaimedEpsilon = Annotated[
    float | None, Option(metavar="E", help="Test this ε with canaries. Exit 3 if refuted.", rich_help_panel=_CLAIMS)
]
Delta = Annotated[float | None, Option(metavar="D", help="The claim's δ. By default, 0.", rich_help_panel=_CLAIMS)]
Address = Annotated[str | None, Option(help="Join this Ray cluster; start none.", rich_help_panel=_RUNNING)]
StoreAt = Annotated[
    str | None,
    Option("--store", metavar="DIR", help="Where models are kept for reuse.", rich_help_panel=_RUNNING),
]
DryRun = Annotated[bool, Option("--dry-run", help="List the models to train, and stop.", rich_help_panel=_RUNNING)]

Header = Annotated[
    bool | None,
    Option("--header/--no-header", help="Whether the first row names the columns.", rich_help_panel=_TABLES),
]
Types = Annotated[
    list[str] | None,
    Option(
        "--type",
        metavar="COLUMN=KIND",
        help="number, integer, date, datetime, boolean, category or id. Repeatable.",
        rich_help_panel=_TABLES,
    ),
]
Forms = Annotated[
    list[str] | None,
    Option(
        "--form",
        metavar="COLUMN=FORM",
        help="How the release coarsens a column: bands, year, month, prefix:3, pooled:Other, exact… Repeatable.",
        rich_help_panel=_TABLES,
    ),
]
DateFormats = Annotated[
    list[str] | None,
    Option(
        "--date-format",
        metavar="COLUMN=FORMAT",
        help="A format such as %d%m%y, or excel, sas, stata, spss, r or unix for day counts. Repeatable.",
        rich_help_panel=_TABLES,
    ),
]
Ignore = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="Leave a column out. Repeatable.", rich_help_panel=_TABLES),
]
Group = Annotated[
    str | None,
    Option(metavar="COLUMN", help="The column that names each row's person.", rich_help_panel=_TABLES),
]
Metadata = Annotated[
    str | None,
    Option(metavar="FILE", help="SDV's JSON for linked tables. Each input is then a folder.", rich_help_panel=_TABLES),
]
Root = Annotated[
    str | None,
    Option(metavar="TABLE", help="The linked table that has one row for each person.", rich_help_panel=_TABLES),
]
Preset = Annotated[str | None, Option(help="berka or diabetes.", rich_help_panel=_TABLES)]
Decimal = Annotated[
    str | None, Option(metavar="MARK", help="The decimal mark, if it is unclear.", rich_help_panel=_TABLES)
]
DayFirst = Annotated[
    bool | None,
    Option("--day-first/--month-first", help="How to read 01/02/2024, if it is unclear.", rich_help_panel=_TABLES),
]
Encoding = Annotated[str | None, Option(help="Of text files. By default, UTF-8.", rich_help_panel=_TABLES)]
Sheet = Annotated[str | None, Option(help="Of workbooks that have several.", rich_help_panel=_TABLES)]

_TABLE_KEYS = ("header", "ignore", "group", "metadata", "root", "preset", "decimal", "day_first", "encoding", "sheet")
_KEYS_BY_COLUMN = ("types", "forms", "date_formats")
# The job key that each argument sets.
_JOB_KEYS = {
    **{name: f"data.{name}" for name in (*_TABLE_KEYS, *_KEYS_BY_COLUMN)},
    "generator": "generator",
    "seed": "seed",
    "shadows": "shadows.count",
    "max_auc": "budget.max_auc",
    "max_tpr": "budget.max_tpr",
    "max_risk": "budget.max_risk",
    "claimed_epsilon": "canaries.claimed_epsilon",
    "delta": "canaries.delta",
    "secret": "secret",
    "known": "known",
    "link": "link",
    "max_rows": "max_rows",
    "population": "population",
    "remedies": "remedies",
    "attacks": "attacks",
    "target_column": "target_column",
}


def overrides(arguments: dict[str, Any]) -> dict[str, Any]:
    """Translate a command's arguments to dotted job keys and their values. `--set` wins over the other flags."""
    from raytab.support.settings import is_settings_file, parse_assignments, read_yaml

    given = {}
    for name, key in _JOB_KEYS.items():
        if arguments.get(name) not in (None, [], ()):
            given[key] = arguments[name]
    for key in given.keys() & {f"data.{name}" for name in _KEYS_BY_COLUMN}:
        parts = (assignment.rpartition("=") for assignment in given[key])
        given[key] = {column: value for column, _, value in parts}
    if is_settings_file(given.get("generator", "")):
        given["generator"] = read_yaml(Path(given["generator"]))  # now, so that --set can change it
    return given | parse_assignments(arguments.get("assignments") or ())
