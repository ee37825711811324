"""The limits that the manual states. Past one, the answer is a quick refusal that names it."""

# Definitions
MAX_FILE_BYTES = 32 * 2**20
MAX_UNITS = 100_000  # in one root jobnet, with its includes and copies
MAX_DEPTH = 30  # of nested jobnets
MAX_NAME = 200  # characters
MAX_PRIORITY = 100  # and the lowest is its negative

# Values that jobs and monitors hand in
MAX_VARIABLE_BYTES = 64 * 2**10
MAX_LINE_BYTES = 2**20  # of a line that is searched; the rest of it is passed over

# Work that could otherwise grow for ever
MAX_BACKLOG = 10_000  # queued generations of one jobnet
MAX_VISITS = 100  # of a chain's order to one node
MAX_SELF_RERUNS = 100  # that a generation's own jobs ask for
MAX_MISSED_DATES = 7  # that are caught up without asking an operator
MAX_PLANNED_FREEZES = 100
MAX_TARGETS = 10_000  # of one command
MAX_NOTES = 100  # that a generation shows; the audit trail keeps all
MAX_NOTE_LENGTH = 2000  # characters
MAX_AUTOMATIC_SET_ID = 99_999  # after which the ids begin again at 1

# Retention
MIN_GENERATIONS_KEPT = 10  # of each jobnet, however old they are
EVENT_DAYS = 35
LEDGER_DAYS = 400  # spent `once` jobs are kept for ever
