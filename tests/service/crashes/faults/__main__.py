"""Inflicts faults on a real engine at work, and then checks that it has kept its promises.

    python -m tests.service.crashes.faults --faults 1000 --processes 2

`workload` has the jobnets, `operators` steers them at random, `injection` has the faults, and
`oracle` the promises. The faults come in `rounds`, each on a fresh state. A full disk is among them
only with the right to mount a tmpfs. A seed fixes the choices, but not how they meet the work.
"""

import sys

from tests.service.crashes.faults.rounds import play
from tests.service.crashes.faults.sabotage import SABOTAGES
from tests.service.crashes.faults.series import main, option_parser

if __name__ == "__main__":
    parser = option_parser(__package__, SABOTAGES, faults_in_a_round=250)
    parser.add_argument(
        "--long", type=float, default=0.03, help="the share of faults that outlast a timeout"
    )
    sys.exit(main(play, parser.parse_args()))
