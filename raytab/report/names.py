"""Plain names for attacks, risks and tables."""

import re

_ATTACKS = {
    "dcr": "closest synthetic row",
    "dcr_ranks": "closest synthetic row, by rank",
    "dcr_diff": "closer than any real row",
    "density": "density of the release",
    "domias": "density against real rows",
    **{f"dpi_k{k}": f"synthetic share of {k} neighbours" for k in (5, 10, 20)},
    "mc": "synthetic rows very near",
    "local_neighborhood": "synthetic rows nearby",
    **{f"gen_lra_k{k}": f"influence on {k} nearby rows" for k in (5, 20, 200)},
    "classifier": "synthetic-or-real forest",
    "logan": "synthetic-or-real network",
    "subsets": "matching a few columns",
    "subsets_known_members": "matching a few columns, knowing some members",
    "linkage": "agreeing in rare values",
    "mama_mia": "counts in the marginals that were kept",
    "identifiers": "reused IDs or text",
    "linked_distance": "closer than real rows, in any table or join",
    "linked_linkage": "rare values, in any table or join",
    "linked_subsets": "a few columns, in any table or join",
    "linked_combined": "all tables together",
    "linked_known_members": "all tables together, knowing some members",
    "linked_residuals_white_box": "each table's model's errors against shadows'",
    "linked_residuals_black_box": "each table's copycat model's errors against shadows'",
    "linked_residuals_known_members": "each table's model's errors, knowing some members",
    "linked_stored_values": "values stored in each table's model",
    "stored_values": "values stored in the model",
    "tf_white_box": "the model's errors",
    "tf_black_box": "a copycat model's errors",
    "residuals_white_box": "the model's errors against shadows'",
    "residuals_black_box": "a copycat model's errors against shadows'",
    "residuals_known_members": "the model's errors, knowing some members",
    "fine_tuned_white_box": "the model's errors against a fine-tuned copy's",
    "autoencoder_white_box": "the autoencoder's errors against shadows'",
    "autoencoder_known_members": "the autoencoder's errors, knowing some members",
    "neighbors_known_members": "unusually near rows, knowing some members",
    "neighbors": "unusually near rows, learnt from shadows",
    "stacked_black_box": "all signs in the release",
    "stacked_white_box": "all signs in the release and the model",
    "ensemble": "ensemble of distances and shadows",
}
RISKS = {"singling_out": "Singling out", "linkability": "Linkability", "inference": "Inference"}
_ROLES = {"train": "training"}


def attack_title(name: str) -> str:
    """Return what a built-in attack looks at, in a few words. A user's own attack keeps its name."""
    return _ATTACKS.get(name, name)


def with_attack_titles(text: str) -> str:
    """Return `text` with a plain name in each phrase such as "the attack dcr"."""
    return re.sub(rf"(?<=the attack )({'|'.join(_ATTACKS)})\b", lambda found: f"“{_ATTACKS[found[0]]}”", text)


def risk_heading(name: str) -> str:
    """Return the heading for a built-in risk. A user's own risk keeps its name."""
    return RISKS.get(name, name)


def role_title(role: str) -> str:
    """Return the heading for one of a job's tables."""
    return _ROLES.get(role, role).capitalize()
