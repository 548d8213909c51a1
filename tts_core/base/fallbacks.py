"""Defaults that are ordinary numbers to whoever reads them, yet can be told from the same number given on purpose."""


class FallbackInt(int):
    """A default that yields to a better one, such as a bundle's own."""


class FallbackFloat(float):
    """The same for a real number."""


def is_given(value: object) -> bool:
    return value is not None and not isinstance(value, FallbackInt | FallbackFloat)
