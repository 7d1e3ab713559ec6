"""Main loop of a worker process: it reads pickled batches until its standard input closes."""

import gc
import os
import pickle
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module


def main(module: str) -> None:
    # The pipe closes only when the process exits, which is after any traceback has been printed.
    responses = os.fdopen(os.dup(1), "wb", closefd=False)
    requests = os.fdopen(0, "rb")
    os.dup2(2, 1)  # What libraries print must not corrupt the responses.
    gc.disable()  # Collection takes a fifth of the import time of torch and scikit-learn.
    import_module(module)
    gc.freeze()
    gc.enable()

    def send_response(response: bytes) -> None:
        responses.write(response)
        responses.flush()

    send_response(pickle.dumps("ready"))
    with ThreadPoolExecutor(1) as sender:  # The parent may be slow to empty the pipe.
        while requests.peek(1):
            pickled_function, batch = pickle.load(requests)
            if pickled_function:  # The first request always has one.
                function = pickle.loads(pickled_function)
            sender.submit(send_response, pickle.dumps(function(batch), pickle.HIGHEST_PROTOCOL))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C and stops its workers.
    main(sys.argv[1])
