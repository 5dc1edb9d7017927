"""The example notebook runs in a real kernel, and its cells' classes reach Ray's workers."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

CHECKS = """
assert (result.verdict, result.failed, study.failed) == ("fail", {}, {})
assert result.attacks["SharedValues"].auc > 0.8  # many non-members share a weight with the release by chance
auc = by_noise.query("attack == 'dcr'").set_index("generator.settings.noise")["auc"]
assert auc[0.01] > 0.95 and auc[1] < 0.6
"""


def test_the_notebook_runs_and_shows_progress_results_and_figures(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(Path(__file__).parents[1] / "examples/notebook.ipynb", as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(CHECKS))
    NotebookClient(notebook, resources={"metadata": {"path": str(tmp_path)}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [output.text for output in outputs if output.output_type == "stream"]
    shown = [output.data for output in outputs]
    assert sum("image/svg+xml" in each for each in shown) == 2
    assert any("Fail: this release" in each.get("text/html", "") for each in shown)
    assert any("Cells" in each["text/plain"] and "3/3" in each["text/plain"] for each in shown)
