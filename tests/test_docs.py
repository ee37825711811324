"""The manual's examples load, its links lead somewhere, and its reference is complete."""

import json
import re
import tomllib

import click
import jsonschema
import pytest

from console.cli.json_forms import generation_json
from console.cli.main import jobnet
from engine.definitions.folder import load
from engine.definitions.tables import json_schema
from engine.model.variables import BUILT_INS
from tests.harness import REPOSITORY

PAGES = [
    REPOSITORY / "README.md",
    REPOSITORY / "CHANGELOG.md",
    *sorted((REPOSITORY / "docs").glob("*.md")),
]
REFERENCE = (REPOSITORY / "docs/reference.md").read_text()
VALIDATORS = {
    settings: jsonschema.Draft202012Validator(json_schema(settings)) for settings in (True, False)
}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def write_examples(page, folder):
    """A block that begins with `# NAME.toml` is that file. Blocks of one name are joined."""
    for number, block in enumerate(
        re.findall(r"^```toml\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    ):
        named = re.match(r"# (\S+\.toml)\b", block)
        (path := folder / (named[1] if named else f"example{number}.toml")).parent.mkdir(
            exist_ok=True
        )
        with path.open("a") as file:
            file.write(block)


def mistakes(folder):
    common, loaded = load(folder)
    return [
        str(mistake)
        for mistake in (*common.mistakes, *(mistake for one in loaded for mistake in one.mistakes))
    ]


@each_page
def test_the_examples_load(page, tmp_path):
    write_examples(page, tmp_path)
    assert mistakes(tmp_path) == []


@each_page
def test_the_json_schema_takes_the_examples(page, tmp_path):
    write_examples(page, tmp_path)
    for path in tmp_path.rglob("*.toml"):
        data = json.loads(json.dumps(tomllib.loads(path.read_text()), default=str))
        VALIDATORS[path.name.startswith("_settings.")].validate(data)


def test_the_schedule_recipes_load(tmp_path):
    write_examples(page := REPOSITORY / "docs/schedules.md", tmp_path)
    recipes = re.findall(r"^\| [^|]+ \| (`(?:at|cron) = .*`) \|$", page.read_text(), re.MULTILINE)
    for number, recipe in enumerate(recipes):
        keys = "\n".join(re.findall("`(.*?)`", recipe))
        (tmp_path / f"{number}.toml").write_text(
            f'calendar = "bank"\njobs.a.run = "true"\n[[schedule]]\n{keys}'
        )
    assert len(recipes) > 10 and mistakes(tmp_path) == []


@each_page
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings
        ]


def test_the_reference_has_every_key_variable_and_field(sim):
    tables = [
        table
        for schema in map(json_schema, (False, True))
        for table in (schema, *schema["$defs"].values())
    ]
    fields = generation_json(sim.view(sim.define("net", 'jobs.a.run = "true"').start("net")))
    words = {
        *(key for table in tables for key in table["properties"]),
        *BUILT_INS,
        *fields,
        *fields["units"]["a"],
    }
    assert (
        len(words) > 150 and [word for word in sorted(words) if f"`{word}`" not in REFERENCE] == []
    )


def test_the_reference_has_every_command_with_its_options():
    def commands(group, prefix):
        for name in group.list_commands(context := click.Context(group)):
            command = group.get_command(context, name)
            yield from (
                commands(command, f"{name} ")
                if isinstance(command, click.Group)
                else [(prefix + name, command)]
            )

    rows = [
        line.split(" | ")
        for line in REFERENCE.partition("## JSON")[0].splitlines()
        if line.startswith("| `")
    ]
    for name, command in [("jobnet", jobnet), *commands(jobnet, "")]:
        (row,) = [row for row in rows if re.search(f"`{name}[ `]", row[0])]
        options = {word for param in command.params for word in param.opts if word.startswith("-")}
        if "…" in row[0]:  # what all commands with several targets take is said once
            options -= {"--dry-run", "--problems"}
        assert options - {"-C", "--state", "--profile", "--json", "--note"} <= set(
            re.findall("`(.*?)`", row[1])
        ), name


@each_page
def test_no_example_hides_a_failure_in_the_argument_of_echo(page):
    examples = re.findall(r"^```toml\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    assert not re.search(r'echo "\w+=\$\([^(]', "".join(examples))
