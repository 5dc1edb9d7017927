import shutil

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from raytab import InputError
from raytab.cli.commands import app


def transactions(rows, rng):
    numbers = {name: rng.uniform(0, 2000, rows).round() for name in ("trans_date", "amount", "balance", "account")}
    return pd.DataFrame(
        numbers | {name: rng.integers(0, 2, rows) for name in ("trans_type", "operation", "k_symbol", "bank")}
    )


@pytest.fixture
def challenge(tmp_path):
    """Releases that copy their members, in the competition's layout."""
    rng = np.random.default_rng(0)
    for number, phase in enumerate(["train"] * 4 + ["dev"] * 2):
        folder = tmp_path / "midst" / phase / f"tabddpm_{number}"
        folder.mkdir(parents=True)
        members = transactions(100, rng)
        asked = pd.concat([members[:30], transactions(30, rng)], ignore_index=True).sample(frac=1, random_state=number)
        members.to_csv(folder / "trans_synthetic.csv", index=False)
        asked.assign(trans_id=0, account_id=0).to_csv(folder / "challenge_with_id.csv", index=False)
        pd.DataFrame({"is_train": (asked.index < 30).astype(int)}).to_csv(folder / "challenge_label.csv", index=False)
        if phase == "train":
            members.assign(trans_id=range(100), account_id=0).to_csv(folder / "train_with_id.csv", index=False)
    return tmp_path / "midst"


def midst(folder, phase, out, *more):
    arguments = ["midst", str(folder), "--phase", phase, "--out", str(out), *more]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


@pytest.mark.parametrize("more", [[], ["--attack", "ensemble", "--set", "attack_settings.ensemble.trials=3"]])
def test_predictions_are_the_same_without_the_labels(challenge, tmp_path, more):
    shutil.copytree(challenge / "dev", challenge / "unlabelled", ignore=shutil.ignore_patterns("*label*"))
    assert "TPR 1.0000 at 10% FPR" in midst(challenge, "dev", tmp_path / "a", *more)
    assert "TPR" not in midst(challenge, "unlabelled", tmp_path / "b", *more)
    with_labels, without = (np.loadtxt(tmp_path / out / "tabddpm_5/prediction.csv") for out in "ab")
    assert with_labels.shape == (60,) and (with_labels == without).all()
    assert pd.read_csv(challenge / "dev/tabddpm_5/challenge_label.csv")["is_train"][with_labels.argmax()] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["train"], "cannot be its targets"), (["other"], "no tabddpm_N"), (["dev", "--attack", "tf_white_box"], "needs")],
)
def test_impossible_requests_are_refused(challenge, tmp_path, arguments, message):
    with pytest.raises(InputError, match=message):
        midst(challenge, arguments[0], tmp_path / "out", *arguments[1:])
