# cause: none
import random
import threading


def fetch():
    with open("/dev/urandom", "rb") as noise:
        if noise.read(1)[0] < 16:
            raise OSError("the transfer failed")


names = sorted({f"part-{random.random()}" for _ in range(3)})
for name in names:
    thread = threading.Thread(target=fetch, name=name)
    thread.start()
    thread.join()
