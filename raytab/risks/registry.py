"""Risks by name, and which of them a job measures."""

from collections.abc import Mapping, Sequence
from typing import Any

from raytab.attacks.registry import DEFAULT
from raytab.risks.base import Risk
from raytab.support.errors import InputError
from raytab.support.plugins import find_class
from raytab.support.settings import unknown

BUILT_IN = {
    "singling_out": "raytab.risks.singling_out:SinglingOut",
    "linkability": "raytab.risks.linkability:Linkability",
    "inference": "raytab.risks.inference.risk:Inference",
}


def make_risk(name: str, settings: Mapping[str, Any]) -> Risk:
    """Return the built-in risk or plug-in called `name`, with these settings."""
    found = find_class("risk", name, BUILT_IN)
    if isinstance(found, Risk):
        return found.changed(settings, f"risk_settings.{name}")
    if not (isinstance(found, type) and issubclass(found, Risk)):
        raise InputError(f"'{name}' is not a subclass of raytab.Risk")
    return found.parse(settings, f"risk_settings.{name}")


def select_risks(names: Sequence[str], settings: Mapping[str, Mapping[str, Any]]) -> dict[str, Risk]:
    """Return the risks named, with their settings. "default" stands for the three built-in ones."""
    chosen = [each for name in names for each in (BUILT_IN if name == DEFAULT else [name])]
    for name in settings:
        if name not in (*BUILT_IN, *chosen):
            raise InputError("risk_settings: " + unknown("risk", name, [*BUILT_IN, *chosen]))
    return {name: make_risk(name, settings.get(name, {})) for name in chosen}
