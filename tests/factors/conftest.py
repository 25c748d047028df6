from supervising import attempt, python  # noqa: F401
