"""The aliases that a registered model's versions compete for. Each has its own holder, its champion, and history."""

CHAMPION = "champion"
EDGE = "edge"
"""For small devices: arms that have a teacher, judged by the export that ships."""
ALIASES = (CHAMPION, EDGE)


def title(alias: str) -> str:
    """What messages call its holder."""
    return "champion" if alias == CHAMPION else f"{alias} champion"
