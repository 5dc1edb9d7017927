"""Attacks by name, and which of them a job runs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from raytab.attacks.base import Attack
from raytab.attacks.diffusion.base import ThroughProxies
from raytab.attacks.evidence import Need
from raytab.generators import Recipe
from raytab.support.errors import InputError
from raytab.support.plugins import find_class
from raytab.support.settings import merge, unknown

DEFAULT = "default"
_CLASSES = {
    "dcr": "model_free.distance:Dcr",
    "dcr_ranks": "model_free.distance:DcrRanks",
    "dcr_diff": "model_free.distance:DcrDiff",
    "density": "model_free.density:Density",
    "domias": "model_free.density:Domias",
    **{f"dpi_k{k}": "model_free.distance:Dpi" for k in (5, 10, 20)},
    "mc": "model_free.distance:MonteCarlo",
    "local_neighborhood": "model_free.distance:LocalNeighborhood",
    **{f"gen_lra_k{k}": "model_free.density:GenLra" for k in (5, 20, 200)},
    "classifier": "model_free.classifiers:Classifier",
    "logan": "model_free.classifiers:Logan",
    "subsets": "model_free.subsets.attack:Subsets",
    "subsets_known_members": "model_free.subsets.attack:KnownMembers",
    "linkage": "model_free.linkage:Linkage",
    "mama_mia": "model_free.marginals:MamaMia",
    "identifiers": "model_free.identifiers:IdentifierReuse",
    "linked_distance": "linked.attacks:LinkedDistance",
    "linked_linkage": "linked.attacks:LinkedLinkage",
    "linked_subsets": "linked.attacks:LinkedSubsets",
    "linked_combined": "linked.attacks:Combined",
    "linked_known_members": "linked.attacks:KnownMembers",
    "linked_residuals_white_box": "linked.residuals:WhiteBox",
    "linked_residuals_black_box": "linked.residuals:BlackBox",
    "linked_residuals_known_members": "linked.residuals:KnownMembers",
    "linked_stored_values": "linked.stored_values:LinkedStoredValues",
    "stored_values": "stored_values:StoredValues",
    "tf_white_box": "diffusion.tartan_federer:WhiteBox",
    "tf_black_box": "diffusion.tartan_federer:BlackBox",
    "residuals_white_box": "diffusion.residuals:WhiteBox",
    "residuals_black_box": "diffusion.residuals:BlackBox",
    "residuals_known_members": "diffusion.residuals:KnownMembers",
    "fine_tuned_white_box": "diffusion.fine_tuned:WhiteBox",
    "autoencoder_white_box": "diffusion.autoencoder:WhiteBox",
    "autoencoder_known_members": "diffusion.autoencoder:KnownMembers",
    "neighbors_known_members": "neighbors.attack:FromFiles",
    "neighbors": "neighbors.attack:FromShadows",
    "stacked_black_box": "stacked:BlackBox",
    "stacked_white_box": "stacked:WhiteBox",
    "ensemble": "ensemble.attack:Ensemble",
}
BUILT_IN = {name: f"raytab.attacks.{path}" for name, path in _CLASSES.items()}
_ON_REQUEST = {"ensemble": "trains 18 more models"}
_UNLOCKED_BY: dict[Need, str] = {
    "weights": "a diffusion model's weights (--model)",
    "autoencoder": "a latent diffusion model, such as tabsyn",
    "shadows": "shadow models (--generator, or --shadows with --model)",
    "warm_shadows": "a TabDDPM that raytab can fine-tune on enough reference rows",
    "synthetic": "synthetic rows",
    "reference": "reference rows (--reference)",
    "known_members": "rows of known membership",
    "identifiers": "a column of IDs or text in an audit's tables",
    "encoding": "a model that raytab saved (--model)",
    "linked": "linked tables (--metadata)",
}
_OF_ONE_TABLE: set[Need] = {"shadows", "weights", "encoding"}  # the models of linked tables have attacks of their own
NOT_ASKED_FOR = "not among the attacks asked for"


@dataclass(frozen=True)
class Selection:
    """The attacks that a job runs, and those that it does not."""

    planned: dict[str, Attack]
    not_run: dict[str, str]  # name to what would unlock it


def make_attack(name: str, settings: Mapping[str, Any]) -> Attack:
    """Return the built-in attack or plug-in called `name`, with these settings."""
    found = find_class("attack", name, BUILT_IN)
    if isinstance(found, Attack):
        return found.changed(settings, f"attack_settings.{name}")
    if not (isinstance(found, type) and issubclass(found, Attack)):
        raise InputError(f"'{name}' is not a subclass of raytab.Attack")
    _, _, k = name.rpartition("_k")
    named = {"k": int(k)} if name in BUILT_IN and k.isdigit() else {}
    return found.parse(merge(named, settings), f"attack_settings.{name}")


def select_attacks(
    names: Sequence[str],
    settings: Mapping[str, Mapping[str, Any]],
    available: Collection[Need],
    recipe: Recipe | None = None,
) -> Selection:
    """Select the attacks named. "default" stands for every built-in one that the evidence allows.

    `recipe` is the shadows'. Unless it is a diffusion model's, the attacks that train proxies run only on request.
    """
    for name in settings:
        if name not in (*BUILT_IN, *names):
            raise InputError("attack_settings: " + unknown("attack", name, [*BUILT_IN, *names]))
    planned, not_run = {}, {}
    for name in dict.fromkeys([*BUILT_IN, *(name for name in names if name != DEFAULT)]):
        attack = make_attack(name, settings.get(name, {}))
        lacking = " and ".join(_UNLOCKED_BY[need] for need in attack.needs if need not in available)
        if "linked" in available and "linked" not in attack.needs and _OF_ONE_TABLE & set(attack.needs):
            lacking = "a single table"
        if lacking and name in names:
            raise InputError(f"the attack {name} needs {lacking}")
        if "linked" in attack.needs and "linked" not in available:
            continue  # nothing that the user of a single table could give would unlock it
        cost = _ON_REQUEST.get(name)
        if isinstance(attack, ThroughProxies) and not attack.suits(recipe) and name not in settings:
            cost = "trains a diffusion model on every release"
        if lacking:
            not_run[name] = f"needs {lacking}"
        elif name in names or (DEFAULT in names and not cost):
            planned[name] = attack
        elif cost:
            not_run[name] = f"{cost}, so it runs on request (--attack default --attack {name})"
        else:
            not_run[name] = NOT_ASKED_FOR
    if not planned:
        raise InputError("attacks: name at least one")
    return Selection(planned, not_run)
