import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from labelling import marks_at

from shapevote.core.landmarks import Landmarks
from shapevote.io.label_store import Labels, Mark, ObjectLabel
from shapevote.study.merge import MEAN, merge

NAMES = ("a", "b", "c")
POINTS = np.array([[5.0, 5], [25, 5], [15, 20]])
FOUND = Landmarks("film", POINTS, radius=np.ones(3), status="review")
ACCEPTED = marks_at(NAMES, POINTS, "accepted")


def by(reader, marks=(), rejection="", started_s=0, names=NAMES, **facts):
    return Labels(
        1, reader, names, objects={"": ObjectLabel(dict(marks), rejection)}, started_s=started_s, **facts
    )


def merged(*labels, found=FOUND, primary=""):
    (only,) = merge([found], labels, NAMES, primary)
    return only


@pytest.mark.parametrize(
    ("marks", "review", "status"),
    [
        ({}, "unreviewed", "review"),
        ({"a": Mark("missing")}, "partly reviewed", "review"),
        (ACCEPTED, "accepted", "ok"),
        (ACCEPTED | {"a": Mark("placed", (1, 1))}, "corrected", "ok"),
        (ACCEPTED | {"a": Mark("missing")}, "corrected", "ok"),
        (marks_at(NAMES, POINTS), "labelled", "ok"),
    ],
)
def test_the_review_says_what_a_person_did(marks, review, status):
    result = merged(by("one", marks))
    assert (result.review, result.status) == (review, status)
    assert np.isnan(result.radius).tolist() == [name in marks for name in NAMES]


def test_accepting_a_fit_with_a_part_out_of_view_corrects_nothing():
    found = Landmarks("film", [*POINTS[:2], (np.nan, np.nan)], status="ok")
    assert merged(by("one", ACCEPTED | {"c": Mark("missing")}), found=found).review == "accepted"


def test_a_rejection_or_a_shared_name_stays_with_its_own_set_of_points():
    hand = by("one", {"a": Mark("placed", (1, 1))}, "wrong anatomy", names=("a", "thumb", "wrist"))
    assert merged(hand) is FOUND
    grown = merged(by("one", rejection="implant", names=("a", "b")))
    assert (grown.review, grown.has_points, grown.rejection) == ("rejected", False, "implant")


def test_marks_that_0_1_0_kept_under_another_sets_names_still_count():
    mixed = by("one", ACCEPTED, "wrong anatomy", names=("thumb", "wrist"))
    assert merged(mixed).review == "accepted"


def test_an_unaccepted_drag_changes_no_point_and_keeps_no_old_models():
    draft = marks_at(NAMES, POINTS + 9, "refitted") | {"a": Mark("placed", (1, 1))}
    result = merged(by("one", draft), found=Landmarks("film", POINTS, status="ok"))
    assert (result.review, result.status) == ("partly reviewed", "review")
    np.testing.assert_array_equal(result.points, POINTS)


@pytest.mark.parametrize(("primary", "shift"), [("", 0), ("nobody", 0), (" Two", 4), (MEAN, 2)])
def test_the_first_reader_counts_unless_the_study_says_otherwise(primary, shift):
    second = by("two", marks_at(NAMES, POINTS + 4), started_s=2, blind=True)
    first = by("one", marks_at(NAMES, POINTS), started_s=1)
    np.testing.assert_allclose(merged(second, first, primary=primary).points, POINTS + shift)


def test_a_second_reader_neither_rejects_for_the_first_nor_blindly_replaces_a_file():
    assert merged(by("one", ACCEPTED), by("two", rejection="implant", started_s=1)).review == "accepted"
    filed, blind = Landmarks("film", POINTS), by("two", marks_at(NAMES, POINTS + 4), blind=True)
    assert merged(blind, found=filed) is filed
    np.testing.assert_allclose(merged(blind, found=filed, primary=MEAN).points, POINTS + 2)


def test_a_finished_reading_outweighs_an_earlier_stray_click():
    stray = by("one", {"a": Mark("placed", (1, 1))})
    np.testing.assert_array_equal(merged(stray, by("two", ACCEPTED, started_s=1)).points, POINTS)


def test_accepting_a_landmark_file_does_not_make_it_a_models_suggestion():
    assert merged(by("one", ACCEPTED), found=Landmarks("film", POINTS)).origins == ("file",) * 3


def test_a_numbered_object_is_matched_by_place():
    labels = [Labels(1, "one", NAMES, objects={"0": ObjectLabel({}, "implant", (5, 5, 25, 20))})]
    found = [Landmarks("film", POINTS + shift, str(n), status="ok") for n, shift in enumerate((100, 1))]
    assert [each.review for each in merge(found, labels, NAMES)] == ["unreviewed", "rejected"]
    assert merge(found[:1], labels, NAMES)[0] is found[0]


MARKS = st.builds(
    Mark, st.sampled_from(["placed", "accepted", "refitted"]), st.tuples(*[st.integers(0, 3)] * 2)
)


@given(st.lists(st.dictionaries(st.sampled_from(NAMES), MARKS | st.just(Mark("missing"))), max_size=3))
def test_the_order_of_the_files_and_merging_twice_change_no_point(readers):
    labels = [by(str(number), marks, started_s=number) for number, marks in enumerate(readers)]
    once = merged(*labels)
    for again in (merged(*labels[::-1]), merged(*labels, found=once)):
        np.testing.assert_array_equal(again.points, once.points)
    np.testing.assert_array_equal(FOUND.points, [[5, 5], [25, 5], [15, 20]])
