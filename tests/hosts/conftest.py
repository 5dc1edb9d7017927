import pytest
import yaml

from tests.hosts.job import JOB
from tests.hosts.network import Host, build_network, ends_of_logs
from tests.hosts.seaweed import Seaweed
from tests.samples import patients


@pytest.fixture(scope="session")
def s3():
    build_network()
    s3 = Seaweed(Host("s3"))
    patients(1500).to_csv(s3.host.disk / "rows.csv", index=False)
    s3.as_admin("upload_file('rows.csv', 'lab', 'team/rows.csv')")
    return s3


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        report.sections += ends_of_logs()
    return report


@pytest.fixture(scope="session")
def laptop(s3):
    laptop = Host("laptop")
    (laptop.disk / "job.yaml").write_text(yaml.safe_dump(JOB))
    return laptop
