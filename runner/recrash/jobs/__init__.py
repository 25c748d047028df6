"""The product's jobs, one module or package for each. None imports another.

They have this parent because `recrash.bisect` and the like are the library's functions, which a
subpackage of the same name would replace once it was imported.
"""
