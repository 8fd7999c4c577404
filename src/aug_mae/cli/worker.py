"""A process that does one `fit` after another for `aug-mae benchmark`, and so imports only once.

Each line of its input is a run. It answers with an empty line, or ends with the run's error.
"""

import json
import os
import sys

from aug_mae.cli.main import main


def serve() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    environment = dict(os.environ)
    for line in sys.stdin:
        arguments, variables = json.loads(line)
        os.environ.clear()
        os.environ.update(environment | variables)
        main(arguments)
        if "wandb" in sys.modules:  # It would keep this run's labels.
            sys.modules["wandb"].teardown()
        print(file=answers, flush=True)


if __name__ == "__main__":
    serve()
