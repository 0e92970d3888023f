"""The migrations that come with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent


def known_gates() -> list[Path]:
    return _shipped("migrations")


def known_relaxations() -> list[Path]:
    return _shipped("docs/examples/relaxations")


def is_shipped(path: Path) -> bool:
    """Whether a migration is an unchanged copy of a known gate, which deferrals may follow."""
    originals = (gate for gate in known_gates() if gate.name == path.name)
    return any(path.read_bytes().startswith(original.read_bytes()) for original in originals)


def _shipped(folder: str) -> list[Path]:
    # A wheel carries copies; an editable install reads the checkout.
    root = _PACKAGE / "known" if (_PACKAGE / "known").is_dir() else _PACKAGE.parent
    return sorted((root / folder).glob("*.toml"))
