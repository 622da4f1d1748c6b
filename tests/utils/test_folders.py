from pathlib import Path

import pytest

from mmwxsod.errors import MMWXSODError
from mmwxsod.utils.folders import match_stems


def matched(own, partners):
    sides = ({stem: Path(f"{stem}.png") for stem in side.split()} for side in (own, partners))
    return " ".join(f"{stem}={path.stem}" for stem, path in match_stems(*sides).items())


@pytest.mark.parametrize(
    ("own", "partners", "expected"),
    [
        ("a b", "a_sal b_sal legend", "a=a_sal b=b_sal"),
        ("a a_b", "a_sal a_b_sal", "a=a_sal a_b=a_b_sal"),
        ("a b c", "a_sal b_sal", "a=a_sal b=b_sal"),
        ("a_gt b_gt", "a_sal b_sal", "a_gt=a_sal b_gt=b_sal"),
        ("a b", "a a_edge b_edge", "a=a"),  # A missing map is not made up from another kind.
        ("0_fog 1_fog", "0_rain 1_rain", ""),
        ("0 1", "0_fog_sal 1_fog_sal", ""),
        ("a_1 b_1", "a_2 b_2", ""),
        ("1 2", "10 20", ""),
        ("", "a", ""),
    ],
)
def test_stems_match_less_a_folders_ending(own, partners, expected):
    assert matched(own, partners) == expected


def test_two_kinds_of_partner_are_ambiguous():
    with pytest.raises(MMWXSODError, match=r"several kinds.*a_edge\.png, a_sal\.png"):
        matched("a b", "a_edge a_sal b_edge b_sal")
