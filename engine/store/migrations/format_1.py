"""Format 1: the tables of release 0.1.0."""

import sqlite3

_TABLES = """
CREATE TABLE shared (id INTEGER PRIMARY KEY CHECK (id = 1), body TEXT NOT NULL);
CREATE TABLE definitions (digest TEXT PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE jobnets (name TEXT PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE generations (
    id INTEGER PRIMARY KEY, jobnet TEXT NOT NULL, number INTEGER NOT NULL, definition TEXT NOT NULL,
    date TEXT NOT NULL, planned REAL NOT NULL, set_id INTEGER NOT NULL,
    started REAL, ended REAL, problem INTEGER NOT NULL, body TEXT NOT NULL);
CREATE UNIQUE INDEX by_number ON generations (jobnet, number);
CREATE INDEX by_date ON generations (jobnet, date);
CREATE INDEX by_plan ON generations (jobnet, planned);
CREATE INDEX by_set ON generations (set_id);
CREATE INDEX started ON generations (jobnet, number) WHERE started IS NOT NULL;
CREATE INDEX active ON generations (id) WHERE ended IS NULL;
CREATE INDEX problems ON generations (jobnet) WHERE problem;
CREATE TABLE units (
    generation INTEGER, unit INTEGER, body TEXT NOT NULL,
    PRIMARY KEY (generation, unit)) WITHOUT ROWID;
CREATE TABLE attempts (
    generation INTEGER, unit INTEGER, number INTEGER, body TEXT NOT NULL,
    PRIMARY KEY (generation, unit, number)) WITHOUT ROWID;
CREATE TABLE unpaired (id INTEGER PRIMARY KEY, jobnet TEXT NOT NULL, body TEXT NOT NULL);
CREATE TABLE events (id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, body TEXT NOT NULL);
CREATE TABLE notices (id INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT NOT NULL);
CREATE TABLE audit (
    id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, jobnet TEXT NOT NULL,
    request TEXT UNIQUE, outcome TEXT, body TEXT NOT NULL);
CREATE TABLE pruned (generation INTEGER PRIMARY KEY);
CREATE TABLE marks (name TEXT PRIMARY KEY, value) WITHOUT ROWID
"""


def migrate(connection: sqlite3.Connection) -> None:
    for statement in _TABLES.split(";"):
        connection.execute(statement)
