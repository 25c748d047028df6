import time

from mail import Mailer


def test_sends():
    mailer = Mailer()
    mailer.send("hello")
    time.sleep(0.1)
    assert mailer.sent == ["Hello"]
