"""Inflicts faults on three engines and their PostgreSQL, and checks that the promises were kept.

    python -m tests.service.standby.faults --faults 1000 --processes 4

It needs root, for network namespaces. The jobnets, the operator and most of the oracle are those of
`tests.service.crashes.faults`. `cluster` has the machines, `injection` the faults, `operators` an
operator who goes from machine to machine, and `oracle` the promises that sharing a state adds.
"""

import sys

from tests.service.crashes.faults.series import main, option_parser
from tests.service.standby.faults.cluster import SABOTAGES
from tests.service.standby.faults.rounds import play

if __name__ == "__main__":
    parser = option_parser(__package__, SABOTAGES, faults_in_a_round=50)
    sys.exit(main(play, parser.parse_args()))
