import numpy as np
import pytest

from mc2vae_plugin.measurement.measure import measure
from mc2vae_plugin.measurement.sparse_fit import Image, select_cells

N = 20_000


def named(found):
    return {(leak.column, leak.other_column or leak.other_channel) for leak in found.leaks}


def assert_unbiased(found, s):
    assert found.evidence.moments.covariance == pytest.approx(np.corrcoef(s.T), abs=0.015)


def test_selected_cells_are_fitted_by_generalised_least_squares(rng):
    left, right = (np.cov(rng.standard_normal((size, 12))) for size in (5, 4))
    truth = np.zeros((5, 4))
    truth[[1, 3], [2, 0]] = 1.0, -0.7
    observed = left @ truth @ right + 0.01 * rng.standard_normal(truth.shape)
    variance = 1e-4 * np.outer(left.diagonal(), right.diagonal())
    fitted = 2 * select_cells(Image(observed, left, right, variance, 2.0), lambda *_: 30.0)
    root = np.linalg.cholesky(np.kron(left, right))
    design = np.linalg.solve(root, np.kron(left, right)[:, truth.ravel() != 0])
    expected = np.linalg.lstsq(design, np.linalg.solve(root, observed.ravel()))[0]
    assert np.array_equal(fitted != 0, truth != 0)
    assert fitted[truth != 0] == pytest.approx(expected)


def test_sound_channels_have_no_leak(chain, items, cohort):
    assert measure(cohort(items(chain(N)))).leaks == ()


@pytest.mark.parametrize("gaps", [0.0, 0.3])
def test_a_shared_device_is_named_and_leaves_the_latents_alone(rng, chain, items, cohort, gaps):
    s, device = chain(N), rng.standard_normal(N)
    data = items(s, 4)
    data["a"][:, 1] += 1.5 * device
    data["c"][:, 2] += 1.5 * device
    data["a"][rng.random(N) < gaps, 0] = np.nan
    found = measure(cohort(data))
    assert named(found) == {("a1", "c2")}
    assert found.leaks[0].correlation == pytest.approx(2.25 / 2.89, abs=0.03)
    assert_unbiased(found, s)


def test_nearly_collinear_columns_leak_nothing(rng, chain, items, cohort):
    data = items(chain(N))
    data["b"] = data["b"][:, :1] + 1e-4 * rng.standard_normal((N, 8))
    assert measure(cohort(data)).leaks == ()


def test_bent_columns_are_not_taken_for_cross_loadings(rng, chain, cohort):
    bends = [np.column_stack([s, np.tanh(s), s**2, np.abs(s + 1), np.sin(s)]) for s in chain(N).T]
    data = {f"c{m}": x + 0.5 * rng.standard_normal(x.shape) for m, x in enumerate(bends)}
    assert all(leak.other_column for leak in measure(cohort(data)).leaks)


def test_a_cross_loading_is_named_and_undone(chain, items, cohort):
    s = chain(N)
    data = items(s)
    data["a"][:, 3] += 0.4 * s[:, 2]
    found = measure(cohort(data))
    assert named(found) == {("a3", "c")}
    assert_unbiased(found, s)
    error = found.evidence.scores - s / s.std(axis=0)
    assert np.cov(error[:, 0], s[:, 2])[0, 1] == pytest.approx(0, abs=0.015)
    assert found.evidence.moments.error == pytest.approx(np.cov(error.T), abs=0.015)


def test_one_instrument_at_three_visits_has_one_latent_a_visit(rng, chain, items, cohort):
    s, lasting = chain(N), 0.7 * rng.standard_normal((N, 3))
    found = measure(cohort({name: x + lasting for name, x in items(s, 3).items()}))
    assert named(found) == {(f"{a}{j}", f"{b}{j}") for a, b in ("ab", "ac", "bc") for j in range(3)}
    assert_unbiased(found, s)


def test_an_arm_that_moves_one_column_keeps_its_link(rng, chain, items, cohort):
    arm = rng.random(N) < 0.5
    data = items(chain(N))
    data["a"][:, 0] += arm
    found = measure(cohort(data | {"arm": arm}, discrete=["arm"]))
    assert ("a0", "arm") not in named(found)
    assert found.evidence.moments.covariance[0, -1] > 0.05


@pytest.mark.parametrize("unit", [[0.2, 1.0], [1.0, 0.2]])
def test_of_cells_that_look_alike_the_one_with_noise_enough_is_chosen(unit):
    left, one = np.array([[1.0, -1], [-1, 1]]), np.ones((1, 1))
    image = Image(np.array([[0.5], [-0.5]]), left, one, 1e-4 * one, np.transpose([unit]))
    sizes = select_cells(image, lambda *_: 30.0)[:, 0]
    assert np.abs(sizes) == pytest.approx(0.5 * np.equal(unit, 1))


def test_a_significant_but_tiny_shared_error_is_no_leak(rng, chain, items, cohort):
    data, device = items(chain(50_000)), 0.12 * rng.standard_normal(50_000)
    data["a"][:, 0] += device
    data["c"][:, 0] += device
    assert measure(cohort(data)).leaks == ()


def test_one_shared_error_makes_others_between_the_same_channels_likelier(
    rng, chain, items, cohort
):
    n, names = 2000, "abcdefgh"
    data = items(chain(n, len(names)), 12)
    lasting = rng.standard_normal((n, 12)) * np.append(0.8, np.full(11, 0.26))
    data["a"] += lasting
    data["b"] += lasting
    # A correlation of 0.095 is a z of 4.1: a third would pass the whole study's bar of 4.4.
    assert len(named(measure(cohort(data))) & {(f"a{j}", f"b{j}") for j in range(12)}) >= 9


def test_channels_that_few_subjects_share_make_no_leak(rng, chain, items, cohort):
    data = items(chain(N, 5))
    for name in "bde":
        data[name][rng.random(N) < 0.9] = np.nan
    assert measure(cohort(data)).leaks == ()
