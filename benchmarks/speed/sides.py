"""The two sides. Each loads a workload, and answers a query with the rows of its hits."""

import tempfile
import time
from pathlib import Path

import numpy as np
import orjson
from elasticsearch import Elasticsearch, helpers

import esmm
from benchmarks.speed.workloads import Vectors, Workload


class Side:
    def __init__(self, client: Elasticsearch, index: str) -> None:
        self.client, self.index = client, index

    def disk(self) -> int:
        """The bytes of the segments, once merges have ended."""
        indices = self.client.indices
        while indices.stats(index=f"{self.index}*")["_all"]["primaries"]["merges"]["current"]:
            time.sleep(0.5)
        indices.flush(index=f"{self.index}*")
        indices.refresh(index=f"{self.index}*")
        segments = self.client.cat.segments(index=f"{self.index}*", format="json", bytes="b")
        return sum(
            int(each["size"]) for each in segments if each["prirep"] == "p" and each["searchable"] == "true"
        )


class Peer(Side):
    """An `int8_hnsw` field and a `knn` clause for each modality, with orjson, two bulk threads and no `_source`."""

    def __init__(self, client: Elasticsearch) -> None:
        super().__init__(client, "benchmark-peer")

    def load(self, workload: Workload) -> float:
        field = {"type": "dense_vector", "similarity": "l2_norm", "index_options": {"type": "int8_hnsw"}}
        fields = {name: field | {"dims": rows.shape[1]} for name, rows in workload.documents.items()}
        present = {name: ~np.isnan(rows[:, 0]) for name, rows in workload.documents.items()}
        start = time.perf_counter()
        self.client.indices.create(
            index=self.index, mappings={"properties": fields}, settings={"refresh_interval": -1}
        )

        def action(row: int) -> tuple[dict, bytes]:
            vectors = {name: rows[row] for name, rows in workload.documents.items() if present[name][row]}
            return {"index": {"_index": self.index, "_id": str(row)}}, _json(vectors)

        patient = self.client.options(request_timeout=1200)
        for _ in helpers.parallel_bulk(
            patient, range(len(workload)), thread_count=2, expand_action_callback=action
        ):
            pass
        patient.indices.refresh(index=self.index)
        return time.perf_counter() - start

    def search(self, query: Vectors, k: int = 10, candidates: int = 100) -> list[int]:
        knn = [
            {"field": name, "query_vector": vector, "k": candidates, "num_candidates": candidates}
            for name, vector in query.items()
        ]
        body = _json({"knn": knn, "size": k, "_source": False, "track_total_hits": False})
        headers = {"accept": "application/json", "content-type": "application/json"}
        reply = self.client.perform_request("POST", f"/{self.index}/_search", headers=headers, body=body)
        return [int(hit["_id"]) for hit in reply["hits"]["hits"]]

    def drop(self) -> None:
        self.client.indices.delete(index=self.index, ignore_unavailable=True)


class Esmm(Side):
    """The public interface with its defaults, from an `.npz` file."""

    def __init__(self, client: Elasticsearch) -> None:
        super().__init__(client, "esmm-benchmark.")
        self.collection = esmm.Collection("benchmark", client)

    def load(self, workload: Workload) -> float:
        with tempfile.TemporaryDirectory() as folder:
            np.savez(Path(folder, "vectors.npz"), **workload.documents)
            start = time.perf_counter()
            report = self.collection.add(Path(folder, "vectors.npz"))
            seconds = time.perf_counter() - start
        assert report.added == len(workload)
        return seconds

    def search(self, query: Vectors, k: int = 10, mode: str = "auto", window: int | None = None) -> list[int]:
        return [int(hit.id) for hit in self.collection.search(vectors=query, k=k, mode=mode, window=window)]

    def drop(self) -> None:
        if self.collection.namespace.survey().aliases:
            self.collection.drop()


def index_alone(path: Path) -> tuple[float, int]:
    """Seconds and peak bytes, in a process that does nothing else."""
    start = time.perf_counter()
    esmm.Collection("benchmark").add(path)
    # `ru_maxrss` would count the parent's memory, which it inherits.
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return time.perf_counter() - start, int(peak) * 1024


def _json(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)
