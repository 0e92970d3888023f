"""The migrations that come with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent


def known_gates() -> list[Path]:
    return _shipped("migrations")


def known_relaxations() -> list[Path]:
    return _shipped("docs/examples/relaxations")


def _shipped(folder: str) -> list[Path]:
    # A wheel carries copies; an editable install reads the checkout.
    root = _PACKAGE / "known" if (_PACKAGE / "known").is_dir() else _PACKAGE.parent
    return sorted((root / folder).glob("*.toml"))
