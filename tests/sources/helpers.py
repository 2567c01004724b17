import io
import zipfile

from esmm.documents import Document, Item
from esmm.errors import InputError
from esmm.sources import Reading, open_sources


def tree(root, files):
    """Makes files from a list of names, or from names and their contents."""
    for name, content in (files if isinstance(files, dict) else dict.fromkeys(files, "")).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def zipped(files):
    """The bytes of an archive of names and their contents."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def read(*given, scan=None, **options):
    """The source, its documents by id, and its errors."""
    (source,) = open_sources(given, Reading(**options), scan=scan)
    found = list(source)
    documents = [one for one in found if isinstance(one, Document)]
    assert len({document.id for document in documents}) == len(documents)
    return source, {one.id: one for one in documents}, [one for one in found if isinstance(one, InputError)]


def clean(*given, **options):
    _, documents, errors = read(*given, **options)
    assert errors == []
    return documents


def paths(document):
    return [item.path for item in document.items if item.path]


def contents(document):
    """Everything but where it came from, in a form that compares bit for bit."""

    def exact(value):
        return (value.dtype, value.shape, value.tobytes()) if hasattr(value, "tobytes") else value

    items = [[exact(getattr(item, name)) for name in Item.__slots__] for item in document.items]
    return document.id, repr(sorted(document.meta.items())), document.loose, document.thumbnail, items
