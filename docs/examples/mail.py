import threading


class Mailer:
    def __init__(self):
        self.sent = []

    def send(self, text):
        threading.Thread(target=self._deliver, args=(text,)).start()

    def _deliver(self, text):
        self.sent.append(text.title())
