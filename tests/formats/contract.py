"""All that stored data relies on in the code: keys, constants, and the rules that turn input into stored values.

`python -m tests.formats.contract` writes it down for the present format. Never do that for a released one.
"""

import json
import pkgutil
from importlib import import_module
from pathlib import Path

import numpy as np

import esmm.model
from esmm.descriptors import words
from esmm.documents import Item
from esmm.model import annotation, hinge, modality, storage, surrogate
from esmm.model.batch import Batch, Items
from esmm.model.default import detail, eigenmap
from esmm.model.paper.network import fingerprints
from esmm.model.sis import scheme
from esmm.model.vocabulary import Vocabulary
from esmm.packing import pack
from esmm.store.encoding import digest_of
from esmm.store.generations import FORMAT

FILE = Path(__file__).parent / f"format-{FORMAT}.json"
TEXT = (
    "The children's knives can't be running: XK-4471/B, v1.10, C++, l'été, Straße, Ørsted, steel_sword.png, "
    f"ｆｕｌｌ, ёлки, 東京タワー, 서울, สวัสดี, مَرحبا, 🐕 {'x' * 60}"
)


def contract():
    for module in pkgutil.walk_packages(esmm.model.__path__, "esmm.model."):
        import_module(module.name)
    vector = np.array([0, 1.5, -2, 1e-3], np.float32)
    return {
        "keys": {
            name: " ".join(sorted(storage.field_names(cls))) for name, cls in sorted(storage.CLASSES.items())
        },
        "constants": {
            "length of an axis": modality.AXIS,
            "references of an item": modality.RANKS,
            "constant columns": [hinge.CONSTANT, hinge.COLUMNS],
            "columns of padding": detail.PADDING,
            "length of the word part": eigenmap.WORD_PART,
            "knots of an annotator": str(annotation.KNOTS.tolist()),
            "sis link in the text": scheme.IN_TEXT,
            "sis related link": scheme.RELATED,
        },
        "rules": {
            "terms": " ".join(words.terms(TEXT)),
            "tails": " ".join(words.tails("steelsword colored")),
            "stop words": " ".join(sorted(words.STOP_WORDS)),
            "bag of words": pack(words.Words().describe("red red chair")),
            "vocabulary hash": str(Vocabulary.fit([{"chair": "chairs"}]).hashes[0]),
            "surrogate text": surrogate.texts(np.array([[7, 2]]), "0:")[0],
            "packed vector": pack(vector),
            "item digest": digest_of(Item("a", vector=vector)),
            "paper fingerprint": str(fingerprints(Batch(1, {"a": Items(vector[None], np.zeros(1, int))}))[0]),
        },
    }


if __name__ == "__main__":
    FILE.write_text(json.dumps(contract(), indent=1, ensure_ascii=False) + "\n", "utf-8")
