"""What a program can depend on: flags, Python names with their parameters, settings and result fields."""

import inspect

import typer
from pydantic import BaseModel

import raytab
import raytab.generators
import raytab.tables
from raytab.attacks import registry as attacks
from raytab.cli import app
from raytab.generators import registry as generators


def surface(jobs):
    """Return one line for each thing, which changes if a program that uses it could break. `jobs` are job classes."""
    lines = set(_flags(typer.main.get_command(app), "raytab"))
    named = [(raytab, raytab.__all__), (raytab.generators, raytab.generators.__all__)]
    for module, names in (*named, (raytab.tables, ("Table", "Schema", "Column"))):
        for name in names:
            lines.update(_python(getattr(module, name), f"{module.__name__}.{name}"))
    for job in jobs:
        lines.update(_fields(job, job.__name__))
    for name in attacks.BUILT_IN:
        lines.update([f"attack {name}", *_fields(type(attacks.make_attack(name, {})), f"attack {name}")])
    for name in generators.BUILT_IN:
        lines.update(_fields(generators.generator_class(name).recipe_class, f"generator {name}"))
    return lines


def _flags(command, path):
    yield path
    for place, parameter in enumerate(command.params):
        need = "required" if parameter.required else "optional"
        if parameter.param_type_name == "argument":
            yield f"{path}: argument {place} ({need})"
        else:
            yield from (f"{path}: {flag} ({need})" for flag in (*parameter.opts, *parameter.secondary_opts))
    for name, inner in getattr(command, "commands", {}).items():
        yield from _flags(inner, f"{path} {name}")


def _python(thing, path):
    yield path
    if inspect.isfunction(thing) or inspect.ismethod(thing):
        for place, parameter in enumerate(inspect.signature(thing).parameters.values()):
            where = "keyword" if parameter.kind == parameter.KEYWORD_ONLY else f"position {place}"
            need = "required" if parameter.default is parameter.empty else "optional"
            yield f"{path}: {parameter.name} ({where}, {need})"
    elif inspect.isclass(thing):
        yield from _fields(thing, path)
        for name in {name for base in thing.__mro__ if base.__module__.startswith("raytab") for name in vars(base)}:
            if not name.startswith(("_", "model_")):
                member = getattr(thing, name)
                yield from [f"{path}.{name}"] if inspect.isclass(member) else _python(member, f"{path}.{name}")


def _fields(model, path):
    if inspect.isclass(model) and issubclass(model, BaseModel):
        for name, field in model.model_fields.items():
            yield f"{path}.{name}"
            yield from _fields(field.annotation, f"{path}.{name}")
