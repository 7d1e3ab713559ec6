import pytest


@pytest.fixture
def save(tmp_path):
    """Write a frame as CSV, or text or bytes as they are, and return the path."""

    def write(content, name="trip.csv", **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = content.write_csv(**options)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
