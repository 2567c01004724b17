"""What the API takes and gives. The OpenAPI description is made from these."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, Json, field_validator

from esmm.search.query import MODES, WIDEST_WINDOW
from esmm.web.folders import Withheld
from esmm.web.policy import MOST_PARTS

MOST_HITS = 500
MOST_OPERATIONS = 5000

Id = Annotated[str, Field(min_length=1, max_length=512)]
Ids = Annotated[list[Id], Field(max_length=MOST_PARTS)]
Texts = Annotated[list[Annotated[str, Field(max_length=20_000)]], Field(max_length=MOST_PARTS)]
Vectors = dict[str, list[float] | list[list[float]]]
Action = Literal["put", "update", "delete"]
Result = Literal["added", "updated", "unchanged", "deleted"]


class Fields(BaseModel):
    """The same fields come as JSON, as a form or as a query string. A list of one needs no brackets."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    @field_validator(
        "facets",
        "filter",
        "text",
        "without",
        "like",
        "unlike",
        "upload",
        "unlike_upload",
        mode="before",
        check_fields=False,
    )
    @classmethod
    def _listed(cls, value: Any) -> Any:
        return value if isinstance(value, list) else [] if value is None else [value]


class Page(Fields):
    filter: list[str | dict[str, Any]] = Field([], max_length=MOST_PARTS)
    """Lucene query strings such as `year:>2019`, or Query DSL. A document must match them all."""
    returns: str | None = None
    """Only documents that have this modality."""
    k: int = Field(10, ge=1, le=MOST_HITS)
    offset: int = Field(0, ge=0)


class Browsing(Page):
    seed: int = Field(0, ge=0, lt=2**31)
    """Another seed gives another sample."""


class Search(Page):
    text: Texts = []
    like: Ids = []
    """Ids of documents to find more like. They are left out of the hits."""
    unlike: Ids = []
    upload: Ids = []
    """Ids that `uploads` gave."""
    unlike_upload: Ids = []
    vectors: Vectors | Json[Vectors] = {}
    """A vector, or several, for each modality."""
    weights: dict[str, float] | Json[dict[str, float]] = {}
    """How much each modality counts, as in `{"image": 2}`."""
    mode: str | None = Field(None, examples=list(MODES))
    options: dict[str, str | float] | Json[dict[str, str | float]] = {}
    window: int | None = Field(None, ge=1, le=WIDEST_WINDOW)
    """How many candidates to rank. The pages of one search must share it."""
    explain: bool = False
    without: Texts = []
    """Documents that have any of these words are left out."""
    min_confidence: float = Field(0, ge=0, le=1)
    query: str | dict[str, Any] | None = None
    """Your own query, written like a filter. What it matches is a candidate, and its score is added."""
    sort: str | None = None
    """A field, with `-` before it for descending order."""
    collapse: str | None = None
    """A field. There is one hit for each of its values."""
    facets: list[str] = Field([], max_length=50)
    """Fields whose values are counted among the matching documents."""


class NewDocument(Fields):
    text: Texts = []
    vectors: Vectors | Json[Vectors] = {}
    meta: dict[str, Any] | Json[dict[str, Any]] = {}


class Changes(Fields):
    meta: dict[str, Any] | Json[dict[str, Any]]


class Operation(NewDocument):
    action: Action
    id: Id


class Bulk(Fields):
    operations: list[Operation] = Field(max_length=MOST_OPERATIONS)
    """Those on one document are applied in this order."""


class Answer(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)


class Failure(Answer):
    error: str


class Health(Answer):
    status: Literal["ok"] = "ok"


class Collections(Answer):
    collections: list[str]
    restricted: bool
    """The server, or this token, shows only some collections or documents."""


class Value(Answer):
    value: str
    count: int


class Facet(Answer):
    """A metadata field: its commonest values, or the range of its numbers or dates."""

    field: str
    type: Literal["values", "number", "date"]
    values: list[Value] = []
    min: float | str | None = None
    max: float | str | None = None


class Overview(Answer):
    name: str
    documents: int
    modalities: dict[str, int]
    """How many documents have each."""
    facets: list[Facet]
    most_values: int
    """A field lists this many of its values at most."""
    upload_bytes: int
    """The limit on one request's files."""


class ShownItem(Answer):
    modality: str
    name: str | None = None
    """The file's name, without its folder."""
    start: float | None = None
    """In a hit, the second at which a recording or video matches."""
    page: int | None = None
    """In a hit, the page that matches, from 1."""
    pages: int | None = None
    pictured: bool = False
    """The document's thumbnail shows this file."""
    file: int | None = None
    """The number to ask `media` and `preview` for. Null if the server does not give this file out."""
    withheld: Withheld | None = None
    """Why it does not: the file is outside the `--media` folders, has a URL, or is no longer there."""


class Summary(Answer):
    id: str
    items: list[ShownItem]
    """One for each file. In a hit, those of the `returns` modality come first, and of several, the best match."""
    meta: dict[str, Any]
    text: str
    """The beginning of the document's words."""
    thumbnail: str | None
    """A `data:` URL."""
    cut: bool
    """There are more items or words, which `document` gives with `whole`."""


class Hit(Summary):
    score: float
    confidence: float
    """From 0 to 1, and comparable between searches. Under 0.5, the hit is more likely wrong than right."""
    why: dict[str, float]
    """With `explain`, what each part of the query added to the score."""


class Hits(Answer):
    hits: list[Hit]
    notes: list[str]
    """What the user should know about this result."""
    corrections: dict[str, str]
    """For each typed word that no document has, the word that was searched for in its place."""
    facets: dict[str, dict[str, int]]
    total: int | None
    """How many documents match. It is counted for facets, a sort, or a filter alone."""


class Sample(Answer):
    documents: list[Summary]
    total: int


class Upload(Answer):
    id: str
    name: str
    modality: str
    thumbnail: str | None


class ElasticsearchRequest(Answer):
    """Send `body` to `/INDEX/_search`. After a refit the index is gone: ask again."""

    index: str
    body: dict[str, Any]
    search_type: str | None = None
    """If present, a parameter for the URL."""


class Written(Answer):
    id: str
    result: Result


class Refused(Answer):
    id: str
    status: int
    """The status that this operation would have got by itself."""
    error: str


class BulkResults(Answer):
    results: list[Written | Refused]
    """One for each operation, in their order."""
    failed: int
