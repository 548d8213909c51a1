import numpy as np

from tts_core.text.phrasing import NUM_PHRASING_FEATURES, phrasing_features


def test_a_mark_reaches_its_whole_sentence_and_no_other():
    statement, question = (phrasing_features(f"it is late. shall we go home, then{mark} yes.") for mark in ".?")
    assert np.flatnonzero((statement != question).any(axis=1)).tolist() == list(range(11, 35))


def test_other_scripts_marks_and_subwords_count_too():
    expected = phrasing_features(["a", ",", "b", "?"])
    for tokens in (["你", "，", "好", "？"], ["a", "،", "b", "؟"], ["▁so", "n,", "▁wh", "y?"]):
        np.testing.assert_array_equal(phrasing_features(tokens), expected)


def test_the_values_that_stored_models_were_trained_on_stay():
    features = phrasing_features("ab, c? d")
    assert features.shape == (8, NUM_PHRASING_FEATURES)
    one, four = (np.exp(-distance / np.array([4, 12, 36])) for distance in (1, 4))
    np.testing.assert_allclose(features[1], [*one, *one, *one, *four, *four, *one, 1, 0], rtol=1e-6)
