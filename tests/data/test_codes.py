"""A code for a gap is read as one, a real value never is, and doubt is put to the user."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from mc2vae_plugin.data.study import read_study
from mc2vae_plugin.errors import InputError

N = 2000


def treat(values, **options):
    cohort, schema = read_study({"x": values}, min_channels=1, **options)
    z = cohort.sample.channels["x"]
    assert_array_equal(
        np.isnan(schema.prepare({"x": values}).cohort.sample.channels["x"]), np.isnan(z)
    )
    return z, schema.table, schema.notes


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (np.arange(N) % 7 + 1, [-99]),
        (np.arange(N) % 7 + 1, [98, 99, -9]),
        (np.arange(N) % 5 + 1, [9] * 4),
        (np.arange(N) % 60 + 18, [-1] * 4),
        (np.arange(N) % 300, [-99] * 4),
        (np.linspace(-400, 400, N), [-99] * 4),
        (np.arange(N) % 50 * 500, [-9] * 4),
        (np.repeat([-3, 0, 1, 2, 3, 4], [3, 2, 9, 40, 90, 40]), []),
        (np.r_[np.arange(30), 77], []),
        (np.arange(N) % 100, []),
        (np.array([0, 1, 3, 9] * 500), []),
        (np.repeat([0, 1, 2, 3, 4, 9], [1500, 400, 80, 16, 3, 1]), []),
        (np.arange(N) % 9 + 1, []),
        (np.array([1, 2, 3, 4, 6, 7] * 300), []),
        (np.arange(N) % 7 - 3, []),
        (np.arange(N) % 400 - 200, []),
    ],
)
def test_evident_codes_and_nothing_else_are_read_as_missing(values, codes):
    z, table, _ = treat(np.r_[codes, values])
    assert np.flatnonzero(np.isnan(z)).tolist() == list(range(len(codes)))
    assert ("read as missing" in table.note[0]) == bool(codes)


def test_declarations_override_what_is_evident():
    frame = pd.DataFrame({"a": [-99, *range(1, 8)] * 5, "b": ["refused", *"1234566"] * 5})
    z, *_ = treat(frame, missing={"b": ["Refused", 3]}, column_types={"a": "continuous"})
    assert np.isnan(z).sum(axis=0).tolist() == [0, 10]


@pytest.mark.parametrize(("top", "codes"), [(3, [7, 9]), (7, [9] * 60), (5, [8])])
def test_a_digit_above_the_scale_of_a_channels_items_is_a_code(top, codes, rng):
    items = rng.integers(1, top + 1, (300, 4))
    items[: len(codes), 2] = codes
    z, _, notes = treat(items)
    assert np.argwhere(np.isnan(z)).tolist() == [[k, 2] for k in range(len(codes))]
    assert f"code {codes[0]} as missing in {codes.count(codes[0])} cell" in notes[0]


def test_a_negative_code_is_known_from_the_other_items():
    items = np.tile(np.repeat([-1, 1, 2, 3, 4], [2, 3, 50, 90, 55])[:, None], 2)
    items[:, 1] = np.roll(items[:, 1], 70)
    assert_array_equal(np.isnan(treat(items)[0]), items == -1)


@pytest.mark.parametrize("doses", [[0, 1, 2, 9], [0, 10, 30, 99]])
def test_a_common_code_above_a_lone_scale_must_be_declared(doses):
    frame = pd.DataFrame({"dose": doses * 50})
    with pytest.raises(InputError, match=r'missing={"dose": \[9+\]} or column_types={"dose": "ord'):
        treat(frame)
    assert np.isnan(treat(frame, missing={"dose": doses[-1:]})[0]).sum() == 50
    assert not np.isnan(treat(frame, column_types={"dose": "ordinal"})[0]).any()


@pytest.mark.parametrize("doses", [[0, 1, 2, 9], [0, 5, 10, 98]])
def test_a_covariate_keeps_every_value_but_a_plain_code(doses, rng):
    known = pd.DataFrame({"dose": doses * 50, "age": rng.normal(50, 5, 200)})
    known.loc[:1, "age"] = [5000, -99]
    cohort, _ = read_study(rng.normal(size=(200, 2)), covariates=known)
    assert np.argwhere(np.isnan(cohort.sample.covariates)).tolist() == [[1, 1]]


@pytest.mark.parametrize("other", ["Don\u2019t know", "No response", "Can't say"])
@pytest.mark.parametrize("ordered", [True, False])
def test_a_refusal_is_no_level_of_a_scale(ordered, other, rng):
    labels = ["Never", "Sometimes", "Always", other, "Refused"]
    picks = rng.integers(5, size=(200, 2))
    frame = pd.DataFrame(
        {j: pd.Categorical.from_codes(picks[:, j], labels, ordered) for j in (0, 1)}
    )
    z, _, notes = treat(frame)
    assert_array_equal(np.isnan(z[:, [0, -1]]), picks > 2)
    assert f"Read 'Refused' as missing in {(picks == 4).sum()} cell(s) of '0', '1'." in notes
    assert not np.isnan(treat(frame, column_types={"x": "categorical"})[0]).any()


@pytest.mark.parametrize(
    "column",
    [
        pd.Categorical(["No", "Not sure", "Yes"] * 20, ["No", "Not sure", "Yes"], ordered=True),
        ["Accepted", "Pending", "Refused"] * 20,
        pd.Categorical.from_codes([0, 1, 2] * 20, ["No response", "Partial", "Full"], ordered=True),
    ],
)
def test_a_like_label_can_be_a_real_answer(column):
    assert not np.isnan(treat(pd.DataFrame({"q": column}))[0]).any()


@pytest.mark.parametrize(
    "scale", [lambda x: 100 + 10 * x, lambda x: (4 + x).round().clip(0, 7), lambda x: x, np.exp]
)
def test_subjects_filled_with_zeros_must_be_declared(scale, rng):
    x = scale(0.8 * rng.normal(size=(600, 1)) + rng.normal(size=(600, 4)))
    x[:90] = 0
    with pytest.raises(InputError, match="90 subjects are 0 in every column of channel 'x'"):
        treat(x)
    assert np.isnan(treat(x, missing={"x": [0]})[0][:90]).all()
    assert not np.isnan(treat(x, column_types={"x": "continuous"})[0]).any()


def test_two_amounts_that_are_as_often_zero_alone_are_not_filled_in(rng):
    years = rng.normal(11, 2, (700, 2)).round()
    years[:9], years[9:15, 0], years[15:19, 1] = 0, 0, 0
    assert not np.isnan(treat(years)[0]).any()


def test_subjects_without_symptoms_are_not_filled_in(rng):
    x = (rng.normal(size=(600, 1)) + rng.normal(0, 0.7, (600, 9)) - 0.5).round().clip(0, 3)
    assert (x == 0).all(axis=1).mean() > 0.2
    assert not np.isnan(treat(x)[0]).any()


def ratings(rng, top, n=600):
    x = 0.8 * rng.normal(size=(n, 1)) + 0.6 * rng.normal(size=(n, 6))
    return ((top + 1) / 2 + top / 4 * x * [1, 1, -1, 1, 1, 1]).round().clip(1, top)


@pytest.mark.parametrize(("top", "code"), [(4, 6), (4, 66), (5, 66), (5, 96)])
def test_sixes_above_a_gap_are_codes(top, code, rng):
    items, coded = ratings(rng, top), rng.random((600, 6)) < 0.05
    assert_array_equal(np.isnan(treat(np.where(coded, code, items))[0]), coded)


@pytest.mark.parametrize("columns", [[2], range(6)])
@pytest.mark.parametrize("top", [5, 7])
def test_a_code_next_to_the_scale_shows_in_who_has_it(top, columns, rng):
    items = ratings(rng, top)
    coded = (rng.random((600, 6)) < 0.05) & np.isin(range(6), columns)
    with pytest.raises(InputError, match=f"is {top + 1} in .* code for a gap"):
        treat(np.where(coded, top + 1, items))
    z, *_ = treat(np.where(coded, top + 1, items), missing={"x": [top + 1]})
    assert_array_equal(np.isnan(z), coded)


@pytest.mark.parametrize("seed", range(5))
def test_a_real_top_level_is_kept(seed):
    rng = np.random.default_rng(seed)
    related, unrelated = ratings(rng, 7), rng.integers(1, 8, (600, 30))
    longer = np.c_[related[:, :5].clip(1, 5), related[:, 5].clip(1, 6)]
    for items in (related, unrelated, longer):
        assert not np.isnan(treat(items)[0]).any()


def test_a_channel_that_is_all_zeros_and_gaps_has_no_usable_column():
    with pytest.raises(InputError, match="no usable column"):
        treat(np.repeat([[0, 0], [np.nan, np.nan]], 30, axis=0))


def test_the_tail_of_a_count_is_no_code_if_a_like_column_fills_the_gap(rng):
    body = np.repeat([0, 1, 2, 3, 4, 5], [60, 90, 70, 40, 14, 4])
    counts = rng.permuted([np.append(body, last) for last in (5, 5, 5, 6, 7)], axis=1).T
    assert not np.isnan(treat(counts)[0]).any()
    assert np.isnan(treat(np.where(counts == 6, 5, counts))[0]).sum() == 1
