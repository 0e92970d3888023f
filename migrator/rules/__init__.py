"""Migrations as data: their files, their operations and their order."""
