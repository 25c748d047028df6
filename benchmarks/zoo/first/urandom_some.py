# cause: none
import time

time.sleep(0.02)
with open("/dev/urandom", "rb") as noise:
    chance = noise.read(1)[0]
if chance < 90:
    raise TimeoutError("no answer from the server")
