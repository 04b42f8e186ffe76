"""What the heading of a table's column, or a file's name, says that it holds."""

import re

ROLES = ("L", "x", "y", "error")
_NAMES = {
    "L": r"l|((system|lattice|linear) ?)?(size|side|length)( l)?",
    "x": r"x|t|p|k|1 t|beta|β|control|(inverse )?temp(erature)?( t)?|probability( p)?",
    "y": r"y|value|mean|observable",
    "error": r".*(\berr|err(or)?s?\b|sigma|σ|\bstd|\bsem\b|\bsd\b|uncertainty|±).*|dy|[δ∆].+",
}
# As in L16, size=16 or 16x16
SIZE_IN_NAME = re.compile(
    r"(?:(?<![A-Z])L|(?<![A-Za-z])l|(?i:size)) ?[=_-]? ?(\d+)(?!\d|\.\d|[x×]\d)"
    r"|(?<![\dx×])(\d+)(?:[x×]\2){1,2}(?![x×]?\d)"
)


def words_in(heading: str) -> str:
    """In small letters, and without a unit."""
    return re.sub(r"[^\w±∆]+|_", " ", re.sub(r"[(\[].*", "", heading.lower())).strip()


def role_of(heading: str) -> str | None:
    return next((role for role in ROLES if re.fullmatch(_NAMES[role], words_in(heading))), None)


def recognised(header: list[str]) -> dict[str, int]:
    """The roles that exactly one column claims."""
    words = list(map(words_in, header))
    places = {}
    for role, names in _NAMES.items():
        claims = [i for i, word in enumerate(words) if word == role.lower()]
        claims = claims or [i for i, word in enumerate(words) if re.fullmatch(names, word)]
        if role == "error":  # dU beside U
            claims = claims or [i for i, w in enumerate(words) if w[:1] == "d" and w[1:] in words]
        if len(claims) == 1:
            places[role] = claims[0]
    return places
