import pytest

from esmm import Document, Item
from esmm.documents import without_secrets


@pytest.mark.parametrize(
    ("url", "stored"),
    [
        ("https://ann:p@ss@host/a.png", "https://host/a.png"),
        ("https://host/img?id=5&size=2&design=a@b", "https://host/img?id=5&size=2&design=a@b"),
        ("https://host/a.png?X-Amz-Date=1&versionId=7&X-Amz-Signature=f", "https://host/a.png?versionId=7"),
        ("https://host/a.png?sv=1&se=2&sp=r&sr=b&sig=f", "https://host/a.png"),
        ("https://host/a.png?Expires=1&Signature=f&Key-Pair-Id=k", "https://host/a.png"),
        ("https://host/a.png?alt=media&token=f&api_key=k", "https://host/a.png?alt=media"),
        ("/photos/what?token=1.png", "/photos/what?token=1.png"),
    ],
)
def test_a_url_is_stored_without_its_secrets(url, stored):
    assert without_secrets(url) == stored


def test_the_cover_is_the_file_that_shows_most_and_its_facts_win():
    texture = Item("image", "/texture.png", implied=True, facts={"camera": "Acme"})
    sound = Item("audio", "/a.wav", facts={"seconds": 1, "sample_rate": 8000})
    frame = Item("image", "/a.mp4", container="video", facts={"seconds": 2})
    document = Document("a", text="words", items=[texture, sound, frame])
    assert (document.cover, document.facts) == (frame, {})
    document.loose = True
    assert document.facts == {"seconds": 2, "sample_rate": 8000}
    assert Document("b", text="words", items=[texture]).cover is None
