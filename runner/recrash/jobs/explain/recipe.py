"""Writes an explanation's recipe as a repro file."""

from dataclasses import replace
from pathlib import Path

from recrash.model.errors import BadInput, RecrashError
from recrash.model.explanation import Explanation
from recrash.model.redactor import Redactor
from recrash.model.repro import RECIPE_SUFFIX, Expect, Repro
from recrash.model.text import setting_text
from recrash.spec.targets import CONFIG_NAME
from recrash.workspace.output import Outputs


def check_output(output: str, outputs: Outputs) -> None:
    """Raise BadInput if a recipe could not be written to this path."""
    path = Path(output)
    if path.suffix.lower() not in (".yaml", ".yml") or path.is_dir():
        raise BadInput("a recipe is a YAML file", "Give -o a name that ends in .yaml.", output)
    if path.name == CONFIG_NAME:
        raise BadInput("is the name of a config", "Give -o another name.", output)
    outputs.makes_folders = True
    outputs.check(output)


def with_recipe_written(
    found: Explanation, repro: Repro, output: str, outputs: Outputs, redactor: Redactor
) -> Explanation:
    """Write the recipe to `output`, if there is one, and return the explanation with that path."""
    from recrash.spec.writer import repro_yaml

    if not (found.recipe and found.signature):
        return found
    seen = f"{found.recipe.failures} of {found.recipe.attempts} attempts"
    ids = sorted(each.id for each in (found.signature, *found.other_symptoms))
    recipe = replace(
        found.recipe.applied_to(repro),
        name=f"{repro.plain_name or repro.name}{RECIPE_SUFFIX}",
        description=f"{found.signature.title}, in {seen}. Found by recrash explain.",
        attempts=None,
        expect=Expect(verdict=None, signatures=tuple(ids)),
    )
    try:
        outputs.write({output: repro_yaml(recipe, Path(output).parent, redactor).encode()})
    except RecrashError as error:
        settings = ", ".join(f"{name}: {setting_text(s)}" for name, s in recipe.factors.items())
        cure = f"Add this to the repro yourself: factors: {{{settings}}}"
        raise type(error)(error.problem, cure, error.place) from None
    return replace(found, recipe=replace(found.recipe, path=output))
