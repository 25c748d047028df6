def first(labels):
    return next(iter(set(labels)))


print("loading")
assert first(["cat", "dog"]) == "cat", "the labels moved"
