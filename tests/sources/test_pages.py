import pytest

from tests.sources.helpers import clean, paths, read, tree

MENU = "<nav><h2>Menu</h2><a href=/>Home</a></nav><div><a href=/a>About</a> | <a href=/b>Shop</a></div>"
FOOTER = "<footer><p>Legal</p></footer><script>code</script>"


def words(folder, html):
    documents = clean(tree(folder, {"p.html": html}) / "p.html")
    return {id.rpartition("/")[2][0]: document.text.split("\n") for id, document in documents.items()}


@pytest.mark.parametrize(
    ("body", "a", "b"),
    [
        (
            "<h1>Zoo</h1><figure><img src=a.jpg alt=A title=T><figcaption>cat</figcaption></figure>"
            "<figure><figcaption>dog</figcaption><img src=b.jpg></figure>",
            "A,T,cat,Zoo",
            "dog,Zoo",
        ),
        (
            "<h2>Cats</h2><img src=a.jpg><p>purr<h2>Dogs</h2><p>bark</p><img src=b.jpg>",
            "Cats,purr",
            "Dogs,bark",
        ),
        ("<p>intro</p><img src=a.jpg><p>cat</p><img src=b.jpg><p>dog</p>", "cat", "dog"),
        ("<p>cat</p><img src=a.jpg><p>dog</p><img src=b.jpg>", "cat", "dog"),
        ("<p>intro<p><img src=a.jpg><p><em>cat</em><p><img src=b.jpg alt=B>", "cat,intro", "B"),
        ("<button><img src=a.jpg alt=A></button><label><img src=b.jpg>dog</label><button>Buy", "A", "dog"),
        ("<p><img src=a.jpg></p><p>a <b>c</b>at</p><p><img src=b.jpg></p><p>dog</p>", "a cat", "dog"),
        ("<p>a <img src=a.jpg> cat</p><p><img src=b.jpg>dog</p>", "a,cat", "dog"),
        (
            "<h1>Shop</h1><div><a href=x><img src=a.jpg></a><div><h3>Cat</h3><p>purr</div></div>"
            "<div><img src=b.jpg><h3><a href=y>Dog</a></h3><p>bark</div>",
            "Cat,purr",
            "Dog,bark",
        ),
        (
            "<h1>Zoo</h1><div><h2>Cat</h2><img src=a.jpg><p>purr</div><div><img src=b.jpg></div>",
            "Cat,purr",
            "Zoo",
        ),
        ("<h2>Zoo</h2><div><h2>Cat</h2><img src=a.jpg></div><div><img src=b.jpg></div>", "Cat", "Zoo"),
        (
            "<ul><li><a href=x><img src=a.jpg></a><a href=x>cat</a><li><a href=y><img src=b.jpg>dog</a></ul>",
            "cat",
            "dog",
        ),
        ("<img src=a.jpg><div class=caption>cat</div><img src=b.jpg alt=B>", "cat", "B"),
        ("<figure><img src=a.jpg><img src=b.jpg><figcaption>pets</figcaption></figure>", "pets", "pets"),
        ("<table><tr><td><img src=a.jpg><td><img src=b.jpg><tr><td>cat<td>dog</table>", "cat", "dog"),
        (
            "<section><h2>News</h2><p>rain</section><section><img src=a.jpg alt=A></section><img src=b.jpg alt=B>",
            "A",
            "B",
        ),
        ("<div class=navbar><img src=a.jpg alt=logo>Log in</div><h1>Dog</h1><img src=b.jpg>", "logo", "Dog"),
        ("<img src=a.jpg><p>cat</p><img src=b.jpg><p>dog</p><img src=./a.jpg alt=again>", "cat,again", "dog"),
        (
            "<body class='home sidebar'><div class='page menu'><main>"
            "<img src=a.jpg><p>cat</p><img src=b.jpg><p>dog</main></div>",
            "cat",
            "dog",
        ),
    ],
)
def test_each_picture_gets_its_own_words(tmp_path, body, a, b):
    assert words(tmp_path, MENU + body + FOOTER) == {"a": a.split(","), "b": b.split(",")}


def test_a_lone_picture_keeps_to_its_section(tmp_path):
    html = "<h1>Zoo</h1><p>hello<h2>Cats</h2><p>purr</p><img src=a.jpg><h2>Dogs</h2><p>bark"
    assert words(tmp_path, html) == {"a": ["Cats", "purr"]}


def test_the_declared_encoding_is_used(tmp_path):
    html = "<meta charset=windows-1252><img src=a.jpg alt='café &amp; thé'>"
    assert words(tmp_path, html.encode("cp1252")) == {"a": ["café & thé"]}
    assert words(tmp_path, "<img src=a.jpg alt=café>") == {"a": ["café"]}


def test_addresses(tmp_path):
    html = """<title>Post</title><img src="../img/a%20b.jpg?v=2#x"><img src=/img/c.PNG><img src=logo.eps>
        <img src="data:image/gif;base64,AA" data-src=d.jpg><img src=//host/e.jpg><img src=https://host/f.jpg>
        <picture><source srcset="g1.webp 1x, g2.webp 2x"><img src=g.jpg></picture><img src=t.gif width=1 height=1>"""
    site = tree(tmp_path / "site", {"index.html": "", "blog/p.html": html, "blog/g2.webp": ""})
    source, documents, errors = read(site / "blog/p.html")
    expected = ["img/a b.jpg", "img/c.PNG", "blog/d.jpg", "blog/g2.webp"]
    assert [paths(document) for document in documents.values()] == [[str(site / name)] for name in expected]
    assert documents["blog/p.html/d.jpg"].meta == {"page": "p.html", "format": "jpg", "title": "Post"}
    assert (source.skipped, errors) == ({".eps": 1}, [])


@pytest.mark.parametrize(
    "html",
    [
        "<img src=../private.jpg>",
        "<img src=%2e%2e%2fprivate.jpg>",
        "<img src=/../private.jpg>",
        "<img src=..\\private.jpg>",
        "<img src=link.jpg>",
        "<base href=../><img src=private.jpg>",
        "<img src=file://ROOT/private.jpg>",
    ],
)
def test_no_picture_comes_from_outside_the_site(tmp_path, html):
    tree(tmp_path, {"private.jpg": "", "site/p.html": html.replace("ROOT", str(tmp_path))})
    (tmp_path / "site/link.jpg").symlink_to(tmp_path / "private.jpg")
    _, documents, (error,) = read(tmp_path / "site/p.html")
    assert not documents
    assert "outside the site's folder" in error.reason


def test_unclosed_tags_may_nest_deeply(tmp_path):
    assert words(tmp_path, "<div>" * 3000 + "<img src=a.jpg>cat") == {"a": ["cat"]}
