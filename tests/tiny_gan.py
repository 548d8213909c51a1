"""Discriminators for tests of training, whose time goes by the number of layers rather than by their width."""

from contextlib import contextmanager
from unittest import mock

from tts_core.models import discriminators


@contextmanager
def few_discriminators():
    """Those built in here have one member in each family. The recipes' tests train the whole families."""
    members = discriminators._members
    with mock.patch.multiple(
        discriminators,
        _members=lambda *args: members(*args)[:1],
        _PERIODS=(3,),
        _STFT_SIZES=(256,),
        _RESOLUTIONS=(512,),
        _BAND_EDGES=(0.0, 0.5, 1.0),
    ):
        yield
