import pytest

SCHEDULE = "[schedule]\ntrips = ['.']\nout = 'out'\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs a [schedule] section"),
        (SCHEDULE + "scan = 'nightly'", "not a cron expression"),
        (SCHEDULE + "timezone = 'Paris'", "not a time zone"),
        (SCHEDULE.replace("'.'", "'gone'"), "gone does not exist"),
        (SCHEDULE.replace("'out'", "'.'"), "holds something else"),
    ],
)
def test_an_invalid_configuration_is_refused_before_any_server_starts(
    virem, tmp_path, text, message
):
    (tmp_path / "fleet.toml").write_text(text)
    result = virem("serve", tmp_path / "fleet.toml")
    assert result.status == 2
    assert message in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["fleet.toml"]
