"""Results as JSON. A result's fields are its JSON fields, so they are never renamed or removed."""

from migrator.support import serial

JSON_FORMAT = 1


def to_json(result: object, **extra: object) -> str:
    return _text({"format": JSON_FORMAT, **extra, **serial.to_plain(result)})


def to_job_matrix(jobs: object) -> str:
    """GitHub takes every key of a matrix for a dimension, so this one has no `format`."""
    return _text({"include": serial.to_plain(jobs)})


def _text(plain: object) -> str:
    return serial.dumps(plain).decode().replace("##[", "##\\u005b")
