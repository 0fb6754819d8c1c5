import pytest

from limner.cluster.storage import Entry, open_store
from limner.pipelines import UsageError
from limner.pipelines.listing import Listing
from limner.pipelines.pairing import pair_by_name, pair_by_table


def listing(root, *keys):
    return Listing(open_store(f"/{root}"), [Entry(key, 1, "") for key in keys], 0)


def test_names_pair_across_extensions_case_and_cufs_habits():
    expected = [
        ("1950s/anna.jpg", "1950s/anna.png"),
        ("Ben.JPG", "ben.tif"),
        ("Zoë.jpg", "Zoe\u0308.png"),
        ("f-005-01.jpg", "F2-005-01-sz1.jpg"),
        ("f-039-01.jpg", "f-039-01-sz1.jpg"),
        ("m1-001-01.jpg", "m1-001-01-sz1.jpg"),
        ("twin.jpg", "twin.jpg"),
        ("twin.png", "twin.png"),
    ]
    photos, sketches = zip(*expected, strict=True)
    pairing = pair_by_name(listing("p", *photos), listing("s", *sketches))
    assert (pairing.keys, pairing.problems) == (expected, [])


def test_what_cannot_be_paired_is_named_and_never_guessed():
    pairing = pair_by_name(listing("p", "alone.jpg", "two.jpg"), listing("s", "two.png", "two.tif"))
    assert pairing.keys == []
    assert pairing.problems == [
        "/p/alone.jpg: nothing of that name in /s",
        "/p/two.jpg: the names two.png, two.tif are too alike to pair",
        "/s/two.png: paired with no photo",
        "/s/two.tif: paired with no photo",
    ]


@pytest.mark.parametrize(
    "table",
    [
        'photo,sketch\n"é, 1.jpg",x.png\n',
        "\ufeffPhoto;Sketch;Note\r\né, 1.jpg;x.png;good\r\n;;\r\n",
        'photo,sketch\n"e\u0301,\u00a01.jpg",x.png\n',
        "Our pairs\n\nsketch\tphoto\n x.png \té, 1.jpg",
    ],
)
def test_a_table_pairs_however_it_was_saved(table):
    pairing = pair_by_table(listing("p", "é, 1.jpg"), listing("s", "x.png"), table.encode(), "pairs.csv")
    assert (pairing.keys, pairing.problems) == ([("é, 1.jpg", "x.png")], [])


def test_a_tables_faults_are_named():
    listings = listing("p", "a.jpg", "b.jpg"), listing("s", "x.png")
    assert pair_by_table(*listings, b"photo,sketch\na.jpg,y.png\n", "pairs.csv").problems == [
        "pairs.csv, row 2: no 'y.png' in /s",
        "/p/b.jpg: not in pairs.csv",
        "/s/x.png: paired with no photo",
    ]
    with pytest.raises(UsageError, match="needs a header"):
        pair_by_table(*listings, b"a.jpg,x.png\n", "pairs.csv")
    with pytest.raises(UsageError, match="not UTF-8"):
        pair_by_table(*listings, "photo,sketch".encode("utf-16"), "pairs.csv")
