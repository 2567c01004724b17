import json

from tests.faults.states import records


def counts(report):
    return report.added, report.updated, report.unchanged, report.removed, len(report.failed)


def write_manifest(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def paths(collection):
    """The files of each stored document."""
    return {
        id: [item["path"] for item in record["items"] if "path" in item and not item.get("implied")]
        for id, record in records(collection).items()
    }
