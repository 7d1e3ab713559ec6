import os
import zipfile
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

import flows  # noqa: F401  (turns Prefect's telemetry off)
from tests import s3_server

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data(tmp_path_factory):
    """`real_data("100car.zip")` is that archive unpacked; other names give the file itself."""
    if "VIREM_DATA" not in os.environ:
        pytest.skip("set VIREM_DATA to the folder of public recordings (see data/README.md)")

    @cache
    def fetch(name):
        path = Path(os.environ["VIREM_DATA"], name)
        if path.suffix != ".zip":
            return path
        folder = tmp_path_factory.mktemp(path.stem)
        with zipfile.ZipFile(path) as archive:
            archive.extractall(folder)
        return folder

    return fetch


@pytest.fixture(scope="session")
def s3_endpoint(tmp_path_factory):
    if not s3_server.find_weed():
        pytest.skip("needs SeaweedFS's `weed` on PATH (see docs/guides/object-storage.md)")
    with s3_server.run_s3_server(tmp_path_factory.mktemp("s3")) as endpoint:
        yield endpoint


@pytest.fixture
def bucket(s3_endpoint, tmp_path, monkeypatch):
    """An empty prefix on a real S3 server, which s3:// URLs reach through a recording proxy."""
    with s3_server.RecordingProxy(s3_endpoint) as proxy:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            monkeypatch.delenv(name)
        for name, value in s3_server.build_environment(proxy.endpoint).items():
            monkeypatch.setenv(name, value)
        yield s3_server.Bucket(tmp_path.name, s3_server.create_client(s3_endpoint), proxy)


@pytest.fixture(scope="module", autouse=True)
def shorten_side_models(request):
    """Fit the profile and the shapelets briefly wherever a stage only carries their results."""
    if not {"study", "retrain", "analysis", "test_manual.py"} & set(request.path.parts):
        yield
        return
    from virem.shapelets.signatures import find_signatures
    from virem.structured import StructuredSVM

    def replace_default(function, old, new):
        defaults = tuple(new if value == old else value for value in function.__defaults__)
        patch.setattr(function, "__defaults__", defaults)

    with pytest.MonkeyPatch.context() as patch:
        replace_default(find_signatures, 300, 20)
        replace_default(StructuredSVM.__init__, 400, 40)
        yield
