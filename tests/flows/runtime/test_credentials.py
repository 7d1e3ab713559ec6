from concurrent.futures import ThreadPoolExecutor

import pytest

from flows.runtime.credentials import load_or_create_secret


def test_concurrent_callers_get_one_secret_in_an_owner_only_file(tmp_path):
    with ThreadPoolExecutor(4) as executor:
        (secret,) = set(executor.map(load_or_create_secret, [tmp_path / "secret"] * 4))
    assert (tmp_path / "secret").stat().st_mode & 0o777 == 0o600
    assert load_or_create_secret(tmp_path / "other") != secret
    assert len(secret) > 40


@pytest.mark.parametrize(("content", "mode"), [("\n", 0o600), ("exposed", 0o644)])
def test_an_empty_or_exposed_secret_is_replaced(tmp_path, content, mode):
    path = tmp_path / "secret"
    path.write_text(content)
    path.chmod(mode)
    assert load_or_create_secret(path, prefix="virem:").startswith("virem:")
    assert path.stat().st_mode & 0o777 == 0o600
