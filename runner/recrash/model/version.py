__version__ = "0.2.0"

JSON_FORMAT = 1
# Raise it with any change that gives some crash another id. It is stored with each attempt.
RULES_VERSION = 4
