"""What `explain` learns about a bug's symptoms is stored, and other commands use it."""

import yaml

# Poisoned memory makes it fail, in one of two ways.
TWO_WAYS = """
    import os
    def left(): raise KeyError("left")
    def right(): raise RuntimeError("right")
    if os.environ.get("PYTHONMALLOC"):
        (left if os.urandom(1)[0] % 2 else right)()
"""


def test_a_recipe_counts_every_symptom_and_expect_knows_them_afterwards(recrash, write, tmp_path):
    write("two.py", TWO_WAYS)
    write("two.yaml", "script: two.py")
    found = recrash.json(
        "explain", "two.yaml", "-o", "recipe.yaml", "-n", 20, "--budget", "10m", code=0
    )
    ids = [each["id"] for each in (found["signature"], *found["other_symptoms"])]
    assert found["recipe"]["failures"] == found["recipe"]["attempts"] >= 20
    assert len(ids) == 2
    recipe = yaml.safe_load((tmp_path / "recipe.yaml").read_text())
    assert sorted(map(str, recipe["expect"]["signature"])) == sorted(ids)
    write(
        "two.yaml",
        f"script: two.py\nfactors: {{allocator: debug}}\nexpect: {{signature: '{ids[0]}'}}",
    )
    recrash.json("run", "two.yaml", "-n", 30, code=0)
    recrash.json("run", "two.yaml", "-n", 30, "--results", "elsewhere", code=1)
    bundle = recrash.json("export", found["other_symptoms"][0]["id"])["bundle"]
    recrash.json("run", bundle, "-n", 15, "--results", "elsewhere", code=0)
