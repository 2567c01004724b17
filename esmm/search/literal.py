"""The evidence for `auto` that needs no vector: words, names and exact copies. The unit is as in auto.py."""

from esmm.documents import MOST_ID_BYTES
from esmm.search import words
from esmm.search.plan import Plan, correction_name
from esmm.search.prepared import PreparedQuery, evenly_spaced
from esmm.search.words import Word
from esmm.store import annotations, dsl
from esmm.store.encoding import digest_of, folded_name

LEADING, ASSISTING = 0.3, 0.03
"""The weight of BM25 where words are the best evidence; and beside a file, or a picture that has been judged."""
ALL_WORDS_LEADING, ALL_WORDS_ASSISTING = 1.5, 0.3
"""For having every word."""
STEMS = 0.8
"""What the words count as stems, beside 1 as they are written."""
MOST_OF_THE_WORDS = 0.75
"""The share of the words' weight that a borderline hit has."""
COPY, NAME, CODE = 1000.0, 500.0, 100.0
"""Each outweighs all other evidence."""
MOST_COPIES, MOST_CHARACTERS = 64, 500

_PICTURED = dsl.all_of(
    [dsl.any_term("modalities", ["image", "mesh", "video"])], unless=[dsl.any_term("modalities", ["pdf"])]
)


def add_words(plan: Plan, query: PreparedQuery, shown: float | None) -> None:
    """`shown` is what a joint model gives a picture that shows these words, if one judges them."""
    found = words.rarest(query.words)
    others = [weight for name, weight in query.weights.items() if name != "text"]
    scale, total_idf = query.weight("text") / max(others, default=1), sum(word.idf for word in found)
    plan.only_words = not query.has_files and shown is None
    weight = scale * (LEADING if plan.only_words else ASSISTING)
    for word in found:
        _add_word(plan, query, word, weight, is_judged=shown is not None)
    plan.clauses["passage"] = dsl.best_item(words.passage_with(query.words, weight, every=False))
    if plan.only_words:
        plan.borderline += MOST_OF_THE_WORDS * weight * total_idf
    if shown is not None:
        # A document with no picture to judge is taken to show as much of the query as it has of its words.
        stems = dsl.match(
            words.TERMS, " ".join(word.term for word in found), LEADING - weight + shown / total_idf
        )
        plan.clauses["words, with no picture"] = dsl.all_of([stems], unless=[_PICTURED])
    if len(query.words) <= words.MOST_WORDS:
        _add_all_words(plan, query, scale)


def _add_word(plan: Plan, query: PreparedQuery, word: Word, weight: float, *, is_judged: bool) -> None:
    ways = [word.exactly(weight)]
    if inexact := word.inexactly():
        ways.append(dsl.constant(dsl.sum_of(inexact), weight * word.idf * words.INEXACT))
    plan.clauses[f"word {word.spelling}"] = dsl.best_of(ways)
    if word.count and annotations.PART in query.generation.header.chunks:
        plan.clauses[f"suits {word.spelling}"] = dsl.term("esmm.guessed", word.term, weight * word.idf)
    if word.correction:
        plan.corrections[word.spelling] = word.correction
        plan.clauses[correction_name(word.spelling, word.correction)] = dsl.constant(word.corrected(), 0)
    # A joint model needs no document to have a word.
    if word.is_typed and (not word.count or query.ranking.filters) and (word.correction or not is_judged):
        plan.doubted[word.spelling] = dsl.sum_of([word.exactly(), *word.in_a_compound()])


def _add_all_words(plan: Plan, query: PreparedQuery, scale: float) -> None:
    every = words.all_words(query.words)
    if all(word.is_typed for word in query.words):
        plan.all_words = every
    if query.has_files:
        plan.clauses["all words"] = dsl.constant(every, ALL_WORDS_ASSISTING * scale)
        # The documents that have the words put forward their own candidates, which may be none of the nearest.
        plan.nearest = [each.among(side) for each in plan.nearest for side in (every, dsl.none_of(every))]
        return
    # The words as they are written count once more. A file's name is not in that field, so its stems stand in.
    written = dsl.match("text", _typed_text(query))
    stems = dsl.match(words.TERMS, " ".join(word.term for word in query.words), STEMS)
    whole = dsl.all_of([every], plus=[*words.together(query.words), dsl.best_of([written, stems])])
    passage = dsl.best_item(words.passage_with(query.words, 1 + STEMS, every=True))
    bonus = dsl.constant(dsl.EVERYTHING, ALL_WORDS_LEADING)
    plan.clauses["all words"] = dsl.all_of([dsl.best_of([whole, passage])], plus=[bonus])


def add_copies(plan: Plan, query: PreparedQuery) -> None:
    """A copy has the same descriptor or the same bytes. A typed word that equals a title is no copy.

    The descriptor alone would not do, since its last digits depend on the processor and the number of threads.
    """
    if files := [item for item in query.items if not item.implied and (item.path or not item.text)]:
        files = evenly_spaced(files, MOST_COPIES)
        digests = [" ".join(map(digest_of, files)), " ".join(item.digest for item in files if item.digest)]
        ways = [dsl.match("esmm.digests", each, COPY) for each in digests if each]
        plan.clauses["same item"] = dsl.best_of(ways)


def add_names(plan: Plan, query: PreparedQuery) -> None:
    """For a typed id, file name or rare code."""
    typed = [(item.text or "").strip() for item in query.typed]
    # Beside a photo, "chair" or "10" describes it, even if some document is called so.
    if names := [
        text for text in typed if len(text) <= MOST_ID_BYTES and (_is_code(text) or not query.has_files)
    ]:
        folded = list(map(folded_name, names))
        named = dsl.sum_of([dsl.ids(sorted({*names, *folded})), dsl.any_term("esmm.names", folded)])
        plan.clauses["name"] = dsl.constant(named, NAME)
    rare = max(3, query.generation.vocabulary.documents / 1000)
    for word in words.rarest(query.words):
        if word.is_typed and word.count <= rare and _is_code(word.term):
            plan.clauses[f"code {word.spelling}"] = dsl.constant(dsl.term(words.TERMS, word.term), CODE)
    if not query.words:  # All are as common as those of "The Who".
        plan.clauses["words"] = dsl.match("text", _typed_text(query), every=True)


def _typed_text(query: PreparedQuery) -> str:
    return " ".join(item.text or "" for item in query.typed)[:MOST_CHARACTERS]


def _is_code(term: str) -> bool:
    """Such as XK-4471 or 88310, but not a year or a size."""
    return len(term) >= 5 and any(map(str.isdigit, term))
