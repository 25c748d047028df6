"""Hashes a linked list made of tuples. CPython recurses in C, and checks no depth there."""

chain = ()
for number in range(2_000_000):
    chain = (number, chain)
print(hash(chain))
