"""The launch files against their schemas. Nothing here launches anything."""

import json
import shutil
import subprocess
import tomllib
from importlib.metadata import version
from pathlib import Path

import jsonschema
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.version import Version

CLUSTER = Path(__file__).parents[1] / "cluster"


def read(name, old="", new=""):
    return yaml.safe_load((CLUSTER / f"{name}.yaml").read_text().replace(old, new))


def as_ray_up_sees(config):
    """With Ray's defaults filled in, among which is a dashboard on every interface."""
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(config)
    validate_config(config)
    return config


@pytest.mark.parametrize("cloud", ["aws", "gcp"])
def test_ray_up_file_is_valid_private_and_scales_from_zero(cloud):
    config = as_ray_up_sees(read(cloud))
    head, workers = (config["available_node_types"][name] for name in (config["head_node_type"], "gpu"))
    assert config["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    assert config["head_setup_commands"] == config["worker_setup_commands"] == []
    assert head["resources"] == {"CPU": 0}
    assert workers["min_workers"] == 0 < workers["max_workers"] * workers["resources"]["GPU"]
    assert "spot" in json.dumps(workers["node_config"]).lower()
    with pytest.raises(jsonschema.ValidationError, match="min_wokers"):
        as_ray_up_sees(read(cloud, "min_workers", "min_wokers"))


@pytest.mark.parametrize("cloud", ["aws", "gcp"])
def test_the_container_can_read_the_token_whatever_the_ssh_users_id(cloud, tmp_path):
    from ray.autoscaler._private.auth_token import AUTH_TOKEN_REMOTE_PATH
    from ray.autoscaler.sdk import get_docker_host_mount_location

    config = read(cloud, "/tmp/", f"{tmp_path}/tmp/")
    token = Path(f"{tmp_path}{get_docker_host_mount_location(config['cluster_name'])}/{AUTH_TOKEN_REMOTE_PATH}")
    token.parent.mkdir(parents=True)
    token.touch(0o600)
    commands = [*config["initialization_commands"], " ".join(["echo", *config["docker"]["run_options"]])]
    options = subprocess.check_output(["bash", "-ec", "\n".join(commands)], text=True).split()
    assert token.stat().st_mode & 0o777 == 0o640 and f"--group-add={token.stat().st_gid}" in options


def test_gcp_disks_have_a_type_that_gpu_machines_take_in_the_clusters_zone():
    config = read("gcp")
    for node in config["available_node_types"].values():
        [disk] = node["node_config"]["disks"]  # Ray expands a machine type into a path, but not a disk type
        zone = config["provider"]["availability_zone"]
        assert disk["initializeParams"]["diskType"] == f"zones/{zone}/diskTypes/pd-balanced"


def test_the_image_looks_for_the_driver_where_gke_mounts_it():
    assert "LD_LIBRARY_PATH=/usr/local/nvidia/lib64" in (CLUSTER / "Dockerfile").read_text().split()


def test_only_the_tested_minor_version_of_ray_can_be_installed():
    project = tomllib.loads((CLUSTER.parent / "pyproject.toml").read_text())["project"]
    [ray] = [needed for needed in map(Requirement, project["dependencies"]) if needed.name == "ray"]
    tested = Version(read("raycluster")["spec"]["rayVersion"])
    assert tested in ray.specifier and f"{tested.major}.{tested.minor + 1}" not in ray.specifier


def closed(schema):
    """Kubernetes drops unknown keys, so its schemas let typos pass."""
    schema = dict(schema)
    if "properties" in schema:
        schema["properties"] = {name: closed(inner) for name, inner in schema["properties"].items()}
        schema.setdefault("additionalProperties", False)
    if "items" in schema:
        schema["items"] = closed(schema["items"])
    return schema


@pytest.mark.parametrize("kind", ["raycluster", "rayjob"])
def test_kuberay_file_passes_its_schema_and_a_typo_does_not(kind, data):
    validator = jsonschema.Draft4Validator(closed(json.loads((data / f"kuberay/{kind}.schema.json").read_bytes())))
    validator.validate(read(kind))
    for key, typo in [("authOptions", "authOption"), ("mountPath: /shared", "mountPath: /shared, readonly: true")]:
        with pytest.raises(jsonschema.ValidationError, match="Additional properties"):
            validator.validate(read(kind, key, typo))


def test_kuberay_clusters_are_private_and_scale_from_zero():
    for spec in (read("raycluster")["spec"], read("rayjob")["spec"]["rayClusterSpec"]):
        assert spec["authOptions"]["mode"] == "token"
        assert spec["headGroupSpec"]["serviceType"] == "ClusterIP"
        assert spec["headGroupSpec"]["rayStartParams"]["num-cpus"] == "0"
        assert spec["enableInTreeAutoscaling"]
        assert [group["minReplicas"] for group in spec["workerGroupSpecs"]] == [0]


def test_kuberay_files_name_the_ray_that_the_image_installs():
    for spec in (read("raycluster")["spec"], read("rayjob")["spec"]["rayClusterSpec"]):
        assert f"ray=={spec['rayVersion']}" in (CLUSTER.parent / "constraints.txt").read_text().split()
        assert spec["headGroupSpec"]["template"]["spec"]["containers"][0]["image"].endswith(version("raytab"))


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="shellcheck is not installed")
def test_slurm_script_passes_shellcheck():
    checked = subprocess.run(["shellcheck", CLUSTER / "slurm.sh"], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout


@pytest.mark.skipif(not (CLUSTER.parent / ".git").exists(), reason="this is not a git checkout")
def test_the_image_gets_every_file_of_the_package():
    root = CLUSTER.parent
    patterns = [line[1:] for line in (root / ".dockerignore").read_text().splitlines() if line.startswith("!")]
    admitted = {path.relative_to(root).as_posix() for pattern in patterns for path in root.glob(pattern)}
    tracked = subprocess.check_output(["git", "ls-files", "raytab"], cwd=root, text=True).splitlines()
    assert tracked and set(tracked) - admitted == set()
