"""The lengths of the sequences in a ragged batch."""


def ragged_lengths(n: int, longest: int) -> tuple[int, ...]:
    """Evenly from the longest down to 1, interleaved so that they are not sorted."""
    falling = [longest - i * (longest - 1) // max(n - 1, 1) for i in range(n)]
    return (*falling[1::2], *falling[::2])
