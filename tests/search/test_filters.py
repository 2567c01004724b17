"""Finding the fields that a filter names, and refusing one that would be misread."""

import base64
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import esmm
from esmm.search.filters import names_in, to_query, translate
from esmm.store import generations


@pytest.mark.parametrize(
    ("filter", "names"),
    [
        ("label:dog AND -year:>2019", ["label", "year"]),
        ('note:"time: late" AND plain words', ["note"]),
        ("seen:[2020-01-01T10:00:00 TO *} AND !a.b : (x OR y)", ["seen", "a.b"]),
        (r"my\ key:/a:b/ OR url:http\:\/\/x", ["my key", "url"]),
        ("_exists_:price AND code:a=b", ["price", "code"]),
        ({"bool": {"must_not": [{"exists": {"field": "a"}}, {"terms": {"b": [1], "boost": 2}}]}}, ["a", "b"]),
        ({"bool": {"filter": {"query_string": {"query": "c:1"}}}}, ["c"]),
        ({"multi_match": {"query": "c:1", "fields": ["a^2", "b"]}}, ["a", "b"]),
        ({"query_string": {"query": "x OR y AND z", "default_field": "a"}}, ["a"]),
        ("(a:1 AND b:2) OR (NOT c:3)", ["a", "b", "c"]),
        ('a:(x y "or") -b:-2 NOT c:(>1 AND <5) +d:x~1', ["a", "b", "c", "d"]),
    ],
)
def test_names(filter, names):
    assert list(names_in(to_query(filter))) == names


@pytest.mark.parametrize(
    ("filter", "advice"),
    [
        ("label:dog tenant:a", "put AND or OR"),
        ("n:>10 n:<20", "put AND or OR"),
        ("(a:1 OR a:2) b:3", "put AND or OR"),
        ('label:"big dog" and tenant:a', "AND in capitals"),
        ("n > 10", "write n:>10"),
        ("label != dog", "write NOT label:dog"),
        ("a:1 AND b:2 OR a:3 AND b:4", "parentheses"),
        ("a:1 OR NOT b:2", "parentheses"),
        ("c:3 AND (-a:1 || b:2)", "parentheses"),
    ],
)
def test_what_lucene_would_misread_is_refused(filter, advice):
    with pytest.raises(esmm.UsageError, match=advice):
        to_query(filter)


@given(st.text('ab:\\"/[]{}() -=>_', max_size=30) | st.text(st.characters(), max_size=10))
def test_any_text_gives_names_or_a_usage_error(text):
    with suppress(esmm.UsageError):
        assert all(0 < len(name) < len(text) for name in names_in(to_query(text)))


WORDS = ["p", "q", "r"]
CLAUSES = st.recursive(
    st.builds(
        "{}:{}".format,
        st.sampled_from("ab"),
        st.sampled_from([*WORDS, "*", '"q"', "[p TO q}", ">p", "(p OR r)"]),
    ),
    lambda inner: st.builds(
        lambda first, rest: f"({first}{''.join(map(''.join, rest))})",
        st.builds(str.__add__, st.sampled_from(["", "", "NOT ", "-", "+"]), inner),
        st.lists(
            st.tuples(st.sampled_from([" ", " AND ", " OR ", " AND NOT ", " OR NOT ", " -", " +"]), inner),
            max_size=3,
        ),
    ),
    max_leaves=6,
)


@pytest.fixture(scope="module")
def words(new_collection):
    words = new_collection()
    metas = [{"a": a, "b": b} for a in [*WORDS, None] for b in [*WORDS, None]]
    words.add(esmm.Document(n, vectors={"v": [1, n]}, meta=meta) for n, meta in enumerate(metas))
    return generations.live(words.namespace)


@given(CLAUSES, st.sampled_from(["OR", "AND"]))
def test_a_query_string_of_words_means_what_it_does_to_elasticsearch(words, client, text, operator):
    def found(query):
        reply = client.search(index=words.namespace.alias, query=query, size=20, source=False)
        return {hit["_id"] for hit in reply["hits"]["hits"]}

    query = {"query_string": {"query": text, "default_operator": operator}}
    assert found(*translate(words, [query])) == found(query)


KEYS = st.sampled_from(
    """a bool must_not term terms range gt match value query query_string fields default_field exists field nested
    path boost wrapper function_score functions filter multi_match prefix""".split()  # noqa: SIM905
)
JSON = st.recursive(
    st.none() | st.integers(-9, 9) | KEYS | st.text('a:*^~"(1', max_size=6),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, min_size=1, max_size=2),
)


@settings(max_examples=400)
@given(
    st.dictionaries(KEYS, JSON, max_size=1)
    | st.text('a:\\"/[]{}() -=><*?~^1.TO', max_size=12).map("a:".__add__)
)
def test_any_filter_is_translated_or_refused(words, filter):
    with suppress(esmm.UsageError):
        [query] = translate(words, [filter])
        assert len(query) == 1


@pytest.mark.parametrize(
    "filter",
    ["a:p/q", "a:p) OR (b:q", "(a:p", "a:p AND", "NOT", "a:[p q]", "a:(p q)", "(" * 99 + "a:p" + ")" * 99],
)
def test_a_malformed_filter_is_refused(words, filter):
    with pytest.raises(esmm.UsageError, match="filter"):
        translate(words, [filter])


@pytest.mark.parametrize(
    "query",
    [
        {"match_phrase_prefix": {"c": "p"}},
        {"function_score": {"functions": [{"filter": {"term": {"c": 1}}, "weight": 2}]}},
        {"boosting": {"positive": {"match_all": {}}, "negative": {"exists": {"field": "c"}}}},
        {"wrapper": {"query": base64.b64encode(b'{"term": {"c": 1}}').decode()}},
    ],
)
def test_an_unknown_field_is_an_error_wherever_it_stands(words, query):
    with pytest.raises(esmm.UsageError, match="no field 'c'"):
        translate(words, [query])
