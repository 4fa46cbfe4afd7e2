"""Turns a valid input into an odd one."""

import random
from collections.abc import Sequence

LONGEST_REPEAT = 200_000

_ODD_BYTES = (
    *(b"\0", b"\r", b"\r\n", b"\n", b"\n\n", b"\t", b" ", b"\xff", b"\xef\xbb\xbf", b"\x1b["),
    *(b"\\", b'"', b"'", b"`", b"```", b"(", b")", b"[", b"]", b"{", b"}", b"*", b"**/", b"&a "),
    *(b"*a", b"!", b"#", b":", b": ", b"=", b",", b".", b"/", b"-", b"- ", b"---\n", b"? ", b"|"),
    *(b"null", b"true", b"[]", b"{}", b'""', b"-1", b"0", b"1e999", b"NaN", b"9" * 5000),
    *(b"\\udc00", b"\\U99999999", b"<!--", b"!!set ", b"<<: ", b"2024-13-45", b"${", b"$("),
    *(
        each.encode()
        for each in ("\u2028", "\xa0", "\x85", "\xb2", "\u0663", "\u0130", "\U0001f600")
    ),
)


def mutated(samples: Sequence[bytes], dice: random.Random, *, may_grow: bool) -> bytes:
    """Change a sample in a few places. With `may_grow`, some inputs repeat a piece many times."""
    data = dice.choice(samples)
    for _ in range(dice.choice((1, 1, 2, 3, 6))):
        start = dice.randint(0, len(data))
        end = start + dice.choice((0, 0, 1, 1, 2, 8, 40))
        data = data[:start] + _piece(samples, dice) + data[end:]
    if dice.random() < 0.05:
        data = data[: dice.randint(0, len(data))]
    if may_grow and dice.random() < 0.02:
        # A pattern that is worse than linear shows on a long run of one short piece.
        start = dice.randint(0, len(data))
        nearby = data[max(start - dice.randint(1, 12), 0) : start]
        piece = dice.choice((nearby, nearby, _piece(samples, dice))) or b" "
        data = data[:start] + piece * (LONGEST_REPEAT // len(piece)) + data[start:]
    return data


def _piece(samples: Sequence[bytes], dice: random.Random) -> bytes:
    sample = dice.choice(samples)
    start = dice.randint(0, len(sample))
    return dice.choice(
        (
            b"",
            dice.randbytes(1),
            dice.choice(_ODD_BYTES),
            dice.choice(_ODD_BYTES),
            sample[start : start + dice.randint(1, 30)],
            dice.choice(sample.splitlines(keepends=True)),
        )
    )
