# cause: pause
"""Two threads both find a lazy singleton missing."""

import threading

connections = []


def connect():
    if not connections:
        settings = {f"option{n}": n for n in range(3000)}
        connections.append(settings)


threads = [threading.Thread(target=connect) for _ in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert len(connections) == 1, "connected twice"
