"""Carries what a standby asks of the active engine, and the answer. Engines know only the database.

A letter stays until its sender has the answer. If the active engine dies first, the next one gets
the same letter, so each must be safe to act on twice.
"""

import os
from typing import NamedTuple

from engine.store.postgres.connection import Connection, patience_for

_AT_ONCE = 200
_LARGEST_ANSWER = 8 * 2**20


class Posted(NamedTuple):
    key: str
    body: str


def new_key() -> str:
    return os.urandom(12).hex()


def post(database: Connection, letter: Posted, seconds: float) -> None:
    """No engine begins to act on it after so many seconds."""
    sql = """
        WITH forgotten AS (DELETE FROM jobnet_letters WHERE expires < now() - interval '1 hour')
        INSERT INTO jobnet_letters (key, expires, body)
        VALUES (%(key)s, now() + %(seconds)s * interval '1 s', %(body)s) ON CONFLICT DO NOTHING"""
    database.ask(sql, letter._asdict() | {"seconds": seconds}, patience_for(len(letter.body)))


def collect(database: Connection, keys: list[str]) -> dict[str, str]:
    """Take the answers that there are, by their letters' keys."""
    sql = """
        DELETE FROM jobnet_letters WHERE key = ANY(%(keys)s) AND answer IS NOT NULL
        RETURNING key, answer"""
    return dict(database.ask(sql, {"keys": keys}, patience_for(_LARGEST_ANSWER)))


def unanswered(database: Connection, in_hand: list[str]) -> list[Posted]:
    """Oldest first, but for those that the active engine is dealing with."""
    sql = """
        SELECT key, body FROM jobnet_letters
        WHERE answer IS NULL AND expires > now() AND key <> ALL(%(in_hand)s::text[])
        ORDER BY id LIMIT %(count)s"""
    return [Posted(*row) for row in database.ask(sql, {"in_hand": in_hand, "count": _AT_ONCE})]


def answer(database: Connection, term_id: str, key: str, text: str) -> None:
    """An engine that has been deposed may have refused by a state that is no longer true."""
    sql = """
        UPDATE jobnet_letters SET answer = %(answer)s
        WHERE key = %(key)s
        AND EXISTS (SELECT FROM jobnet_head WHERE term_id = %(term)s AND is_held)"""
    database.ask(sql, {"term": term_id, "key": key, "answer": text}, patience_for(len(text)))
