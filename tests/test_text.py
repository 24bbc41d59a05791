from mc2vae_plugin.text import decimal, listed, printable, shortened


def test_control_characters_are_shown_and_other_text_is_kept():
    assert printable("a\x1b[31m\nb") == r"a\x1b[31m\nb"
    assert printable("认知\u00a0β \\ $") == "认知\u00a0β \\ $"


def test_long_names_that_differ_at_the_end_stay_apart():
    left, right = (shortened(f"hippocampal_volume_{side}", 12) for side in ("left", "right"))
    assert (left, right) == ("hippoc…_left", "hippoc…right")


def test_a_tiny_negative_number_has_no_sign():
    assert [decimal(x) for x in (-0.001, -0.456, float("nan"))] == ["0.00", "-0.46", ""]


def test_a_long_list_ends_in_a_count():
    assert [listed("abcde"[:n], most=3) for n in (0, 1, 3, 5)] == [
        *("", "a"),
        *("a, b and c", "a, b and 3 more"),
    ]
