"""Several tokens on one server: none can see, learn of or change what belongs to another."""

import pytest
from PIL import Image

import esmm
from esmm.web.access import read_callers
from esmm.web.policy import Policy
from tests.web.answers import answer, attached, error, ids

TOKENS = """
[ann]
token = "ann ann ann ann ann"
filter = "tenant:ann"
writes = true
id_prefix = "ann/"
meta = { tenant = "ann" }

[ben]
token = "ben ben ben ben ben"
filter = "tenant:ben OR shared_with:ben"

[ops]
token = "ops ops ops ops ops"
"""
SECRETS = ("zanzibar", "ben/", "ben.png", '"ben"')
"""Only Ben's documents have these."""


def bearing(name):
    return {"authorization": "Bearer " + " ".join([name] * 5)}


ANN, BEN, OPS = map(bearing, ("ann", "ben", "ops"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tenants")
    (folder / "tokens.toml").write_text(TOKENS)
    for name, colour in (("ann", "red"), ("ben", "blue")):
        Image.new("RGB", (32, 32), colour).save(folder / f"{name}.png")
    return folder


@pytest.fixture(scope="module")
def shop(new_collection, folder):
    shop = new_collection(jobs=1)
    shop.add(
        esmm.Document(
            f"{tenant}/{n}",
            text=f"sofa {word}",
            image=folder / f"{tenant}.png",
            meta={"tenant": tenant, "brand": word, "price": price + n, "shared_with": "nobody"},
        )
        for tenant, word, price in (("ann", "lisbon", 10), ("ben", "zanzibar", 7000))
        for n in range(4)
    )
    return shop


@pytest.fixture(scope="module")
def api(serve, shop, folder):
    return serve(shop, media=[folder], tokens=read_callers(folder / "tokens.toml"))


def attempts(id, word, upload):
    """For each endpoint, requests that name a document, a word or an upload that may be another's."""
    searches = [
        {"text": "sofa", "k": 100, "explain": True},
        {"text": word},
        {"text": word[:-1]},
        {"text": "sofa", "filter": f"brand:{word} OR tenant:*"},
        {"text": "sofa", "filter": f'_id:"{id}"'},
        {"text": "sofa", "without": word},
        {"text": "sofa", "query": f"brand:{word}", "collapse": "brand", "explain": True},
        {"query": f"text:{word} OR tenant:*", "facets": ["brand", "tenant", "price"]},
        {"text": word, "facets": "brand", "sort": "-price"},
        {"sort": "-price"},
        {"like": id},
        {"text": "sofa", "unlike": id},
        {"upload": upload},
        {"text": "sofa", "unlike_upload": upload},
    ]
    named = [{"params": {"id": id}}]
    samples = [{"k": 100}, {"filter": f"brand:{word}"}, {"filter": "colour:red"}]
    operations = [{"action": action, "id": id} for action in ("put", "update", "delete")]
    home = "/api/collections/{name}"
    return {
        **{
            ("GET", path): [{}]
            for path in ("/", "/metrics", "/api/health", "/api/health/live", "/api/collections", home)
        },
        ("POST", "/api/session"): [{}],
        **{
            ("GET", f"{home}/{end}"): [{"params": each} for each in searches] for end in ("search", "request")
        },
        **{("POST", f"{home}/{end}"): [{"json": each} for each in searches] for end in ("search", "request")},
        ("GET", f"{home}/sample"): [{"params": each} for each in samples],
        ("POST", f"{home}/sample"): [{"json": each} for each in samples],
        ("POST", f"{home}/uploads"): [{"files": {"file": ("a.txt", b"sofa")}}],
        ("GET", home + "/uploads/{id}"): [{}],
        **{("GET", f"{home}/{end}"): named for end in ("document", "media", "preview")},
        ("PUT", f"{home}/document"): [named[0] | {"json": {"text": "sofa"}}],
        ("PATCH", f"{home}/document"): [named[0] | {"json": {"meta": {"price": 1}}}],
        ("DELETE", f"{home}/document"): named,
        ("POST", f"{home}/bulk"): [{"json": {"operations": [each]}} for each in operations],
    }


def test_at_every_endpoint_what_is_anothers_looks_absent(api, shop, folder):
    upload = answer(api.post("uploads", files=attached(folder / "ben.png"), headers=BEN), 201)["id"]
    assert api.get("preview?id=ben/1", headers=BEN).status_code == 200  # which puts it in the cache
    bens, nobodys = ("ben/1", "zanzibar", upload), ("zoe/1", "qatmandu", "0" * len(upload))
    before = [vars_of(shop.get(f"ben/{n}")) for n in range(4)]
    described = api.app.openapi()["paths"]
    routes = {(method.upper(), path) for path in described for method in described[path]}
    assert routes | {("GET", "/")} == attempts(*bens).keys(), "each endpoint needs attempts here"

    def replies(id, word, upload):
        for (method, path), requests in attempts(id, word, upload).items():
            for request in requests:
                reply = api.request(
                    method, api.root + path[1:].format(name=shop.name, id=upload), headers=ANN, **request
                )
                assert reply.status_code < 500, (path, request)
                # What the request itself named may come back in the reply.
                text = reply.text.replace(id, "ID").replace(word, "WORD").replace(word[:-1], "TYPO")
                assert not any(secret in text for secret in SECRETS), (path, request)
                yield method, path, reply.status_code, text

    assert list(replies(*bens)) == list(replies(*nobodys))
    assert [vars_of(shop.get(f"ben/{n}")) for n in range(4)] == before


def vars_of(document):
    return document.meta, document.text


def test_each_token_sees_its_own(api):
    for headers, tenants in ((ANN, {"ann"}), (BEN, {"ben"}), (OPS, {"ann", "ben"})):
        assert {id[:3] for id in ids(api.get("search?text=sofa", headers=headers))} == tenants
    prices = {facet["field"]: facet for facet in answer(api.get(api.home, headers=ANN))["facets"]}["price"]
    assert (prices["min"], prices["max"]) == (10, 13)
    assert api.get(f"{api.root}metrics", headers=OPS).status_code == 200
    error(api.get(f"{api.root}metrics", headers=ANN), 403)


def test_a_cookie_stands_for_its_own_token(api):
    api.post(f"{api.root}api/session", headers=BEN)
    assert {id[:3] for id in ids(api.get("search?text=sofa"))} == {"ben"}
    assert "only reads" in error(api.delete("document?id=ben/1"), 403)
    api.cookies.clear()
    error(api.get("search?text=sofa"), 401)


def test_a_tenant_writes_only_within_its_filter(api, shop):
    def ask(method, id, **fields):
        return api.request(method, "document", params={"id": id}, json=fields, headers=ANN)

    assert answer(ask("PUT", "ann/new", text="rug"))["result"] == "added"
    assert answer(ask("PATCH", "ann/new", meta={"price": 5}))["result"] == "updated"
    assert shop.get("ann/new").meta == {"tenant": "ann", "price": 5}
    for meta in ({"tenant": "ben"}, {"tenant": None}, {" tenant": "ben"}, {"shared_with": ["ben"]}):
        assert "decides who sees" in error(ask("PATCH", "ann/new", meta=meta), 403)
        assert "decides who sees" in error(ask("PUT", "ann/new", text="rug", meta=meta), 403)
    assert "must begin with 'ann/'" in error(ask("PUT", "new", text="rug"), 403)

    shop.update("ann/new", meta={"tenant": "cy"})
    error(ask("PUT", "ann/new", text="taken back"), 409)
    assert shop.delete("ann/new")


def test_a_token_keeps_to_its_collections(serve, shop, collection, tmp_path):
    collection.add(esmm.Document("a", text="bell"))
    (tmp_path / "tokens.toml").write_text(
        f'{TOKENS}collections = ["{collection.name}"]'.replace("filter", "# filter").replace("id_", "# ")
    )
    api = serve(shop, collection, tokens=read_callers(tmp_path / "tokens.toml"))
    assert ids(api.get("search?text=sofa", headers=BEN))
    error(api.get("search?text=sofa", headers=OPS), 404)
    assert answer(api.get(f"{api.root}api/collections", headers=OPS))["collections"] == [collection.name]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('filter = "tenant:ann"', 'filtre = "tenant:ann"', r"\[ann\] filtre: Extra"),
        ('"tenant:ann"', '" "', r"\[ann\] filter"),
        ("writes = true", 'writes = "no"', r"\[ann\] writes"),
        ("writes = true", "", "need `writes = true`"),
        ("ops ops ops ops ops", "ops ops", r"\[ops\] token: must be 16"),
        ('token = "ops ops ops ops ops"', "", r"\[ops\] token"),
        ("ops ops ops ops ops", "ben ben ben ben ben", "are the same"),
        ("[ops]", '[ops]\nwrites = true\nid_prefix = "ann"', "begins with that of ops"),
        ("[ann]", "", "a table for each token"),
        ("[ann]", "[ann", "TOML"),
    ],
)
def test_a_wrong_tokens_file_is_refused_without_quoting_a_token(tmp_path, old, new, words):
    (tmp_path / "tokens.toml").write_text(TOKENS.replace(old, new))
    with pytest.raises(esmm.UsageError, match=words) as refusal:
        Policy(tokens=read_callers(tmp_path / "tokens.toml"))
    assert not any(f"{name} {name}" in str(refusal.value) for name in ("ann", "ben", "ops"))
