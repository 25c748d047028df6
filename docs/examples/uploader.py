"""Has never failed here, but has a race. The page on places finds it."""

import threading


class Uploader:
    def __init__(self):
        self.timer = threading.Timer(0.003, self.send)
        self.timer.start()
        self.endpoint = "archive"

    def send(self):
        print("sending to", self.endpoint)


Uploader().timer.join()
