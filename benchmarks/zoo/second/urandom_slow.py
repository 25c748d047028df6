# cause: none
import time

time.sleep(0.2)
with open("/dev/urandom", "rb") as noise:
    assert noise.read(1)[0] % 2, "the request was dropped"
