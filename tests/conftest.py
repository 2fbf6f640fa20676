import os
import shutil
import signal
from pathlib import Path

import duckdb
import pytest
import servers
from hypothesis import HealthCheck, Phase, settings

import sqlmine

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    # Most cases are drawn from a seed, which shrinking only makes slow.
    phases=[Phase.explicit, Phase.generate],
    max_examples=int(os.environ.get("SQLMINE_EXAMPLES", 12)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell's background job starts with Ctrl-C ignored, and the tests that press it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def con():
    with duckdb.connect() as connection:
        yield connection


@pytest.fixture
def shop(con):
    return sqlmine.register(sqlmine.example_shop(con, orders=1000))


@pytest.fixture(params=["sql", "kernel"])
def counting(request):
    return request.param


@pytest.fixture(scope="session")
def public_data():
    folder = Path(os.environ.get("SQLMINE_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent: set SQLMINE_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def postgres_url():
    pytest.importorskip("psycopg", reason="the extra `postgres` is not installed")
    with servers.postgres_server() as url:
        yield url


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    pytest.importorskip("pyspark", reason="the extra `spark` is not installed")
    if not shutil.which("java"):
        pytest.skip("Java is not installed")
    with servers.spark_session(tmp_path_factory.mktemp("spark")) as session:
        yield session
