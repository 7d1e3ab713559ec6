import pickle
from pathlib import Path

import pytest

from signals.errors import InputError
from signals.io.locations import ObjectPath, parse_location


@pytest.mark.parametrize("url", ["s3://fleet", "gs://fleet/a b/c=1", "az://fleet/12:00/a@b.csv"])
def test_url_survives_path_conversion_and_pickling(url):
    for location in url, url + "/", Path(url), pickle.loads(pickle.dumps(parse_location(url))):
        path = parse_location(location)
        assert isinstance(path, ObjectPath)
        assert str(path) == str(path.resolve()) == str((path / "x").parent) == url
    assert path.bucket_url == url[:10]
    assert path.key == url[11:]


@pytest.mark.parametrize("location", ["logs", "/s3:/logs", "C:/logs", "12:00/a.csv"])
def test_other_locations_are_local(location):
    assert type(parse_location(location)) is type(Path())


@pytest.mark.parametrize(
    "url",
    [
        "s3://id:SECRET@fleet/logs",
        "s3://id:SEC/RET@fleet/logs",
        "az://fleet/logs?sv=2020&sig=SECRET",
        "s3://fleet/a.csv?X-Amz-Signature=SECRET",
        "https://fleet.example/a.csv?token=SECRET",
        "s3://",
    ],
)
def test_unusable_url_is_rejected_without_being_repeated(url):
    with pytest.raises(InputError) as error:
        parse_location(url)
    assert "SEC" not in str(error.value)
