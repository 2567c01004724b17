"""Makes the reference pages from the code. `scripts/reference` writes them, and a test checks that they are current."""

import ast
import inspect
import textwrap

import click

import esmm
from esmm.cli import cli
from esmm.collection import QueryKeywords, RankingKeywords, SettingsKeywords
from esmm.evaluation.scoring import Evaluation, KnownItemRow, Row
from esmm.indexing.report import Report
from esmm.search.annotating import Suggestion
from esmm.search.duplicates import Copy, Group
from esmm.search.hits import Hit, Hits
from tests.data import ROOT

NOTICE = "<!-- Made by scripts/reference. Edit the code, not this page. -->\n"
CLASSES = {
    "Collections": [esmm.Collection, esmm.AsyncCollection, QueryKeywords, RankingKeywords, SettingsKeywords],
    "Documents": [esmm.Document, esmm.Item],
    "Results": [Hits, Hit, Report, Suggestion, Group, Copy, Evaluation, Row, KnownItemRow],
    "The space, in memory": [esmm.Space],
    "Plugins": [esmm.Descriptor],
    "Errors": [esmm.Error, esmm.UsageError, esmm.NotFoundError, esmm.ClusterError, esmm.InputError],
}


def commands(command=cli, parent=None):
    context = click.Context(command, parent, command.name, terminal_width=110, **command.context_settings)
    page = f"\n## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    return page + "".join(commands(each, context) for each in getattr(command, "commands", {}).values())


def outline(cls):
    """The class's source, without its private parts and the bodies of its methods."""
    source = inspect.getsource(cls)
    lines, (tree,) = source.splitlines(), ast.parse(source).body
    kept = [lines[tree.lineno - 1]]
    for node in tree.body:
        if isinstance(node, ast.FunctionDef):
            if node.name.startswith("_") and node.name != "__init__":
                continue
            first = min(each.lineno for each in [node, *node.decorator_list])
            documented = ast.get_docstring(node) is not None
            last = node.body[0].end_lineno if documented else node.body[0].lineno - 1
            kept += ["", *lines[first - 1 : last], *([] if documented else [textwrap.indent("...", " " * 8)])]
        elif not lines[node.lineno - 1].lstrip().startswith("_"):
            kept += lines[node.lineno - 1 : node.end_lineno]
    return "\n".join(kept)


def pages():
    python = "".join(
        f"\n## {title}\n\n```python\n" + "\n\n\n".join(map(outline, classes)) + "\n```\n"
        for title, classes in CLASSES.items()
    )
    return {
        ROOT / "docs/commands.md": f"{NOTICE}# Commands\n{commands()}",
        ROOT / "docs/python.md": f"{NOTICE}# Python\n{python}",
    }


if __name__ == "__main__":
    for path, page in pages().items():
        path.write_text(page, encoding="utf-8")
