"""Migrations and what they do to a DB. Planning is pure: it reads values and returns values."""
