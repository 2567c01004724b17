"""The command line's log, on standard error: plain lines for people, or JSON lines for a log collector."""

import logging

import click

from esmm.cli.common import printable

LEVELS = ("debug", "info", "warning", "error")
FORMATS = ("text", "json")


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        click.echo(self.format(record), err=True)


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


def configure(level: str = "info", format: str = "text") -> None:
    """In JSON, whatever a call passes as `extra` becomes fields of the line."""
    handler = _StandardError()
    if format == "json":
        from pythonjsonlogger.json import JsonFormatter

        names = {"levelname": "level", "name": "logger", "exc_info": "traceback"}
        handler.setFormatter(
            JsonFormatter(["levelname", "name", "message"], rename_fields=names, timestamp=True)
        )
    else:
        handler.setFormatter(_Text())
    for name, threshold in (("esmm", level.upper()), ("uvicorn", "ERROR")):
        logging.getLogger(name).setLevel(threshold)
        logging.getLogger(name).handlers = [handler]


def add_times() -> None:
    """Begin each text line with its time and level, as befits a command that runs for days."""
    for handler in logging.getLogger("esmm").handlers:
        if isinstance(handler.formatter, _Text):
            handler.setFormatter(_Text("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
