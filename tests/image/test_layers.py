"""How layers combine: whiteouts, paths, replacement and hard links."""

import stat

import pytest
from archives import file, folder, hard_link, symlink

OPAQUE = ".wh..wh..opq"


def test_whiteout_removes_files_and_whole_folders(layered):
    lower = [file("keep", b"1"), file("gone"), file("dir/sub/file")]
    upper = [file(".wh.gone"), file(".wh.dir"), file(".wh.never-there"), file("nowhere/.wh.x")]
    assert layered(lower, upper).contents == {"keep": b"1"}


@pytest.mark.parametrize("order", [1, -1])
def test_whiteout_spares_its_own_layer(layered, order):
    lower = [file("a", b"old"), folder("d", 0o700, uid=5), file("d/old")]
    upper = [file("a", b"new"), file("d/new", b"new"), file(".wh.a"), file(".wh.d")]
    outcome = layered(lower, upper[::order])
    assert outcome.contents == {"a": b"new", "d": None, "d/new": b"new"}
    assert (outcome.tree["d"].mode, outcome.tree["d"].owner) == (stat.S_IFDIR | 0o755, (0, 0))


@pytest.mark.parametrize("position", range(4))
def test_opaque_marker_hides_only_lower_children_wherever_it_is(layered, position):
    lower = [folder("a", 0o750), file("a/old"), file("a/b/old"), file("a/c/old"), file("other")]
    upper = [folder("a/b"), file("a/b/new"), file("a/c/new")]
    upper.insert(position, file(f"a/{OPAQUE}"))
    outcome = layered(lower, upper)
    assert set(outcome.contents) == {"a", "a/b", "a/b/new", "a/c", "a/c/new", "other"}
    assert stat.S_IMODE(outcome.tree["a"].mode) == 0o750


def test_opaque_root(layered):
    assert layered([file("old")], [file("new"), file(OPAQUE)]).contents == {"new": b""}


def test_opaque_folder_over_a_symlink_leaves_the_target_alone(layered):
    outcome = layered([file("real/f"), symlink("a", "real")], [folder("a"), file(f"a/{OPAQUE}")])
    assert outcome.contents == {"real": None, "real/f": b"", "a": None}


def test_whiteout_stored_as_a_hard_link_counts(layered):
    lower = [file("a"), file("b"), file("d/c")]
    upper = [file(".wh.a"), hard_link(".wh.b", ".wh.a"), hard_link(f"d/{OPAQUE}", ".wh.a")]
    assert layered(lower, upper).contents == {"d": None}


def test_whiteout_removes_a_symlink_and_not_its_target(layered):
    assert set(layered([file("d/f"), symlink("l", "d")], [file(".wh.l")]).contents) == {"d", "d/f"}


def test_aufs_bookkeeping_is_dropped_but_its_links_stay(layered):
    layer = [file(".wh..wh.aufs"), folder(".wh..wh.plnk"), file(".wh..wh.plnk/1.2", b"data")]
    assert layered([*layer, hard_link("real", ".wh..wh.plnk/1.2")]).contents == {"real": b"data"}


@pytest.mark.parametrize("name", [".wh.", ".wh..", ".wh...", "d/.wh..."])
def test_whiteout_of_no_name_is_refused(layered, name):
    assert "whiteout must name a file" in layered([file("d/f")], [file(name)]).error


def test_entry_inside_a_whiteout_is_refused(layered):
    assert "inside a whiteout" in layered([file(".wh.d/f")]).error


def test_names_stay_inside_the_root(layered):
    outcome = layered([file("../../up"), file("/abs"), file("a/../../b//./c")])
    assert set(outcome.contents) == {"up", "abs", "b", "b/c"}


def test_planted_symlinks_reach_nothing_on_the_host(layered, tmp_path):
    host = tmp_path / "host"
    host.mkdir()
    (host / "victim").write_text("safe")
    lower = [symlink("abs", str(host)), symlink("rel", "../" * 20 + str(host))]
    upper = [file("abs/a", b"1"), file("rel/b", b"2"), file("abs/.wh.victim")]
    found = layered(lower, [*upper, file(f"rel/{OPAQUE}")]).contents
    assert [path.name for path in host.iterdir()] == ["victim"]
    assert (found[f"{host}/a"[1:]], found[f"{host}/b"[1:]]) == (b"1", b"2")
    assert (found["abs"], found["rel"]) == (str(host), "../" * 20 + str(host))
    for target in (f"{host}/victim", "abs/victim", "../host/victim"):
        assert "not a file in the image" in layered(lower, [hard_link("x", target)]).error


def test_climbing_symlinks_are_clamped_for_writes_links_and_whiteouts(layered):
    lower = [file("usr/lib/old"), file("usr/lib/f", b"1"), symlink("d/lib", "../../../usr/lib")]
    upper = [file("d/lib/new"), file("d/lib/.wh.old"), hard_link("h", "../d/lib/f")]
    found = layered(lower, upper).contents
    assert set(found) == {"usr", "usr/lib", "usr/lib/f", "usr/lib/new", "d", "d/lib", "h"}
    assert found["h"] == b"1"


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ([symlink("a", "b"), symlink("b", "a"), file("a/f")], "loop"),
        ([file("f"), file("f/g")], '"f" in its path is not a folder'),
        ([folder("d"), hard_link("h", "d")], "not a file in the image"),
        ([symlink(".", "elsewhere")], "root must be a folder"),
        ([symlink("l", "")], "target"),
    ],
)
def test_impossible_entries_are_refused(layered, entries, cause):
    assert cause in layered(entries).error


def test_new_entries_replace_old_ones_and_never_write_through(layered):
    lower = [file("target", b"old"), symlink("link", "target"), file("dir/child")]
    lower += [file("plain", b"old"), hard_link("twin", "plain"), file("was-file")]
    lower += [file("real/f"), symlink("was-link", "real"), file("was-dir/f")]
    upper = [file("link", b"new"), symlink("dir", "real"), hard_link("plain", "link")]
    upper += [folder("was-file"), folder("was-link"), file("was-dir", b"new")]
    assert layered(lower, upper).contents == {
        **{"target": b"old", "twin": b"old", "link": b"new", "plain": b"new", "was-dir": b"new"},
        **{"dir": "real", "real": None, "real/f": b"", "was-file": None, "was-link": None},
    }


def test_last_of_a_repeated_name_wins(layered):
    layer = [file("f", b"first"), file("f", b"second"), hard_link("f", "f")]
    assert layered(layer).contents == {"f": b"second"}


def test_folder_over_folder_merges_and_takes_the_new_attributes(layered):
    lower = [folder("d", 0o700, uid=1, xattrs={"user.old": b"1"}), file("d/old")]
    upper = [folder("d", 0o1777, gid=2, xattrs={"user.new": b"2"}), folder("./", 0o711)]
    tree = layered(lower, upper).tree
    assert "d/old" in tree
    assert (stat.S_IMODE(tree["d"].mode), tree["d"].owner) == (0o1777, (0, 2))
    assert tree["d"].xattrs == {"user.new": b"2"}
    assert stat.S_IMODE(tree[""].mode) == 0o711


def test_hard_links_share_an_inode_and_outlive_the_first_name(layered):
    lower = [file("first", b"data"), hard_link("second", "first"), hard_link("d/third", "second")]
    outcome = layered(lower, [file(".wh.first"), hard_link("fourth", "d/third")])
    nodes = [outcome.tree[name] for name in ("second", "d/third", "fourth")]
    assert {(node.inode, node.links, node.content) for node in nodes} == {
        (nodes[0].inode, 3, b"data")
    }
    assert outcome.result["contentBytes"] == 4


def test_missing_parents_are_made_and_existing_ones_kept(layered):
    tree = layered([folder("tmp", 0o1777, uid=7)], [file("tmp/a/b/f")]).tree
    assert (stat.S_IMODE(tree["tmp"].mode), tree["tmp"].owner) == (0o1777, (7, 0))
    assert (stat.S_IMODE(tree["tmp/a/b"].mode), tree["tmp/a/b"].owner) == (0o755, (0, 0))
