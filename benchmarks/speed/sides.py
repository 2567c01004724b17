"""The two sides. Each loads a workload, and answers a query with the rows of its hits."""

import tempfile
import time
from pathlib import Path

import numpy as np
from elasticsearch import Elasticsearch, helpers

import esmm
from benchmarks.speed.workloads import Ids, Vectors, Workload
from esmm.chunks import batched
from esmm.store import reading
from esmm.store.connection import Cluster, dumps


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
        # What `_source` excludes lingers as `_recovery_source` until a later merge, so it is not counted.
        usage = indices.disk_usage(index=f"{self.index}*", run_expensive_tasks=True)
        fields = [each["fields"] for name, each in usage.items() if name != "_shards"]
        return sum(
            size["total_in_bytes"]
            for each in fields
            for name, size in each.items()
            if name != "_recovery_source"
        )


class Peer(Side):
    """An `int8_hnsw` field and a one-phase `knn` query for each modality, and all of esmm's own savings.

    Vectors stay out of `_source`. Requests go through esmm's thin connection, and ids come from doc values.
    """

    def __init__(self, client: Elasticsearch) -> None:
        super().__init__(client, "benchmark-peer")
        self.cluster = Cluster(client)

    def load(self, workload: Workload) -> float:
        field = {"type": "dense_vector", "similarity": "l2_norm", "index_options": {"type": "int8_hnsw"}}
        fields = {name: field | {"dims": rows.shape[1]} for name, rows in workload.documents.items()}
        present = {name: ~np.isnan(rows[:, 0]) for name, rows in workload.documents.items()}
        start = time.perf_counter()
        mappings = {
            "_source": {"excludes": list(fields)},
            "properties": fields | {"row": {"type": "integer"}},
        }
        self.client.indices.create(index=self.index, mappings=mappings, settings={"refresh_interval": -1})

        def action(row: int) -> tuple[dict, bytes]:
            vectors = {name: rows[row] for name, rows in workload.documents.items() if present[name][row]}
            return {"index": {"_index": self.index, "_id": str(row)}}, dumps(vectors | {"row": row})

        patient = self.client.options(request_timeout=1200)
        for _ in helpers.parallel_bulk(
            patient, range(len(workload)), thread_count=2, expand_action_callback=action
        ):
            pass
        patient.indices.refresh(index=self.index)
        return time.perf_counter() - start

    def search(self, query: Vectors, candidates: int) -> list[int]:
        return self._ids(reading.search(self.cluster, self.index, self._body(query, candidates)))

    def search_many(self, queries: list[Vectors], candidates: int) -> Ids:
        batches = ([self._body(query, candidates) for query in some] for some in batched(queries, 64))
        return [
            self._ids(reply)
            for bodies in batches
            for reply in reading.search_many(self.cluster, self.index, bodies)
        ]

    @staticmethod
    def _body(query: Vectors, candidates: int) -> dict:
        knn = [
            {"knn": {"field": name, "query_vector": vector, "k": candidates, "num_candidates": candidates}}
            for name, vector in query.items()
        ]
        fetched = {"stored_fields": "_none_", "docvalue_fields": ["row"], "track_total_hits": False}
        return {"query": {"bool": {"should": knn}}, "size": 10, **fetched}

    @staticmethod
    def _ids(reply: dict) -> list[int]:
        return [hit["fields"]["row"][0] for hit in reply["hits"]["hits"]]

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

    def search(self, query: Vectors, mode: str = "auto", window: int | None = None) -> list[int]:
        return [int(hit.id) for hit in self.collection.search(vectors=query, mode=mode, window=window)]

    def search_many(self, queries: list[Vectors], mode: str = "auto") -> Ids:
        documents = [esmm.Document(n, vectors=query) for n, query in enumerate(queries)]
        return [
            [int(hit.id) for hit in hits] for _, hits in self.collection.search_many(documents, mode=mode)
        ]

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
