"""Makes the reference pages from the code. `scripts/reference` writes them, and a test checks that they are current."""

import ast
import inspect
import re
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
    "Errors": [esmm.Error, esmm.UsageError, esmm.NotFoundError, esmm.ClusterError, esmm.InputError],
}


def commands(command=cli, parent=None, explained=None):
    """An option is explained where it first occurs."""
    context, explained = click.Context(command, parent, command.name), explained or set()
    arguments = [each for each in command.collect_usage_pieces(context) if each != "[OPTIONS]"]
    lines, repeated = [], []
    for option in command.params:
        if not isinstance(option, click.Option) or not (record := option.get_help_record(context)):
            continue
        if record in explained and option.name != "as_json":
            repeated.append(f"`{option.opts[0]}`")
        else:
            explained.add(record)
            lines.append(f"- `{record[0]}` {' '.join(record[1].split())}")
    if repeated:
        lines.append(f"- As above: {', '.join(repeated)}")
    heading = " ".join([context.command_path, *arguments])
    paragraphs = [f"## `{heading}`", " ".join(command.help.split()), "\n".join(lines)]
    page = "\n" + "\n\n".join(filter(None, paragraphs)) + "\n"
    subcommands = getattr(command, "commands", {}).values()
    return page + "".join(commands(each, context, explained) for each in subcommands)


def outline(cls):
    """The class's signatures, fields and docstrings."""
    (tree,) = ast.parse(inspect.getsource(cls)).body
    body = []
    for node in tree.body:
        if isinstance(node, ast.Expr):
            body.append(docstring(node.value.value))
        elif isinstance(node, ast.AnnAssign) and is_public(node.target.id):
            body.append(ast.unparse(node).partition(" = field(")[0])
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and is_public(node.name):
            text, node.body = ast.get_docstring(node), [ast.Pass()]
            *decorators, signature, _ = ast.unparse(node).splitlines()
            body += [*decorators, wrapped(signature + " ..." * (not text))]
            body += [textwrap.indent(docstring(text), "    ")] if text else []
    bases = f"({', '.join(map(ast.unparse, tree.bases))})" if tree.bases else ""
    return f"class {tree.name}{bases}:\n" + textwrap.indent("\n".join(body), "    ")


def wrapped(signature):
    """Lines break only after a comma."""
    unbroken = re.sub("(?<!,) ", "\0", signature.replace("=", " = "))
    return textwrap.fill(unbroken, 110, subsequent_indent=" " * 8).replace("\0", " ")


def is_public(name):
    return name == "__init__" or not (name.startswith("_") or name in ("indexer", "count"))


def docstring(text):
    return f'"""{inspect.cleandoc(text)}"""'


def pages():
    python = "".join(
        f"\n## {title}\n\n```python\n" + "\n\n".join(map(outline, classes)) + "\n```\n"
        for title, classes in CLASSES.items()
    )
    return {
        ROOT / "docs/commands.md": f"{NOTICE}# Commands\n{commands()}",
        ROOT / "docs/python.md": f"{NOTICE}# Python\n{python}",
    }


if __name__ == "__main__":
    for path, page in pages().items():
        path.write_text(page, encoding="utf-8")
