# cause: pause
"""A read, a computation and a write, with no lock."""

import threading

account = {"balance": 0}


def with_fee(amount):
    return amount - amount // 100


def deposit():
    for _ in range(20_000):
        balance = account["balance"]
        account["balance"] = balance + with_fee(10)


threads = [threading.Thread(target=deposit) for _ in range(3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
if account["balance"] != 600_000:
    raise ValueError("the books do not balance")
