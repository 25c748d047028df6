# cause: none
with open("/dev/urandom", "rb") as noise:
    chance = noise.read(1)[0]
if chance < 20:
    raise ConnectionResetError("the peer went away")
