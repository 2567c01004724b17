"""The log's levels and formats, and the metrics."""

import json
import logging
import subprocess
import sys

from prometheus_client.parser import text_string_to_metric_families

from esmm import metrics
from esmm.cli import logs


def test_an_error_is_a_json_line_too(run):
    line = json.loads(run("--log-format", "json", "status", "test-absent", status=1).stderr)
    assert line["level"] == "ERROR"
    assert "no collection test-absent" in line["message"]
    assert {"timestamp", "logger"} < line.keys()


def test_levels_fields_and_times(capsys):
    log = logging.getLogger("esmm.anything")
    logs.configure("warning", "json")
    log.info("unseen")
    log.warning("seen", extra={"status": 503})
    assert json.loads(capsys.readouterr().err)["status"] == 503
    logs.configure()
    logs.add_times()
    log.info("one\nline")
    assert capsys.readouterr().err.endswith(" INFO one\\nline\n")


def test_metrics_can_be_read_back():
    metrics.REFIT_DUE.labels("logged").set(1)
    families = {each.name: each for each in text_string_to_metric_families(metrics.exposition().decode())}
    assert ({"collection": "logged"}, 1) in [each[1:3] for each in families["esmm_refit_due"].samples]


def test_a_search_does_not_import_the_metrics():
    program = "import sys, esmm.cli, esmm.collection; sys.exit('prometheus_client' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
