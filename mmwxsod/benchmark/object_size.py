"""The object sizes of the paper's Table 2."""

SIZES = ("small", "middle", "large")


def size_class(fraction: float) -> str:
    """The size of an object that covers `fraction` of its image: small up to 5%, large from 30%."""
    return "small" if fraction <= 0.05 else "large" if fraction >= 0.3 else "middle"
