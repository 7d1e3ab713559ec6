"""The manual's examples run as written, its links resolve, and it lists every command."""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
import typer

from flows.cli import app
from flows.config import Config, load_config

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
COMMANDS = typer.main.get_command(app).commands

# These start a server, or need verdicts or public data. Other tests run them.
PARSE_ONLY_COMMANDS = {"demo", "run", "serve", "retrain", "rollback", "promote", "starter"}
PARSE_ONLY_COMMANDS |= {"review", "claims", "incident"}


def find_code_blocks(page, language):
    pattern = rf"^```{language}\n(.*?)^```"
    return re.findall(pattern, page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def find_commands(page):
    """Return the arguments of each `virem` command in the page's shell blocks."""
    lines = "".join(find_code_blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("virem ")]


def is_runnable(command):
    """Return whether a test can run the command without a server or a network."""
    name, *arguments = command
    return name not in PARSE_ONLY_COMMANDS and not any("://" in word for word in arguments)


def parametrize_pages(predicate=bool):
    pages = list(filter(predicate, PAGES))
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture
def example_directory(tmp_path, monkeypatch, small_study, small_store):
    """Change to a directory with the input files that the examples name."""
    shutil.copytree(ROOT / "data", tmp_path / "data")
    shutil.copytree(ROOT / "data/trips", tmp_path / "my-trips")
    shutil.copytree(small_study.trips, tmp_path / "trips")
    shutil.copy(small_study.events, tmp_path)
    small_store.write(tmp_path / "windows.h5")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@parametrize_pages(lambda page: find_commands(page) or find_code_blocks(page, "python"))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_examples_run(page, example_directory, virem, small_model, quick):
    commands = find_commands(page)
    if not any(name == "train" for name, *_ in commands):
        shutil.copytree(small_model, example_directory / "model")
    for name, *arguments in commands:
        # A report is slow, so only its guide runs one.
        if is_runnable([name, *arguments]) and (name != "report" or page.stem == "train"):
            process = virem(name, *arguments)
            assert process.status == 0, process.err
        else:
            COMMANDS[name].make_context(name, arguments)
    blocks = [block for block in find_code_blocks(page, "python") if "://" not in block]
    exec(compile("\n".join(blocks), page.name, "exec"), {})


@parametrize_pages(lambda page: find_code_blocks(page, "toml"))
def test_configuration_examples_load(page, tmp_path):
    for block in find_code_blocks(page, "toml"):
        if tomllib.loads(block).keys() & Config.model_fields.keys():
            (tmp_path / "config.toml").write_text(block, encoding="utf-8")
            load_config(tmp_path / "config.toml")


@parametrize_pages()
def test_links_resolve_to_a_file_and_heading(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for target, anchor in links:
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
            assert anchor in anchors, f"{target}#{anchor}"


def test_command_reference_has_every_command_and_option():
    synopses = find_code_blocks(ROOT / "docs/reference/commands.md", "text")
    documented = {text.split()[1]: set(re.findall(r"--[\w-]+", text)) for text in synopses}
    assert documented == {
        name: {flag for parameter in command.params for flag in parameter.opts if flag[0] == "-"}
        for name, command in COMMANDS.items()
        if not command.hidden
    }
