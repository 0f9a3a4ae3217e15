"""A problem's functions: their signatures, and their MLIR."""

from dataclasses import dataclass

from .problems import Problem
from .recipes import TensorType

Types = dict[str, TensorType]


@dataclass(frozen=True)
class Function:
    """Tensors have the same name in all functions, and in `operands.Case`."""

    inputs: Types
    weights: Types
    results: Types
    op: str

    def write(self, name: str) -> str:
        arguments = [f"%{key}: {type}" for key, type in self.inputs.items()]
        for key, type in self.weights.items():
            arguments.append(f"%{key}: {type} {{quantir.weight}}")
        results = ", ".join(f"%{key}" for key in self.results)
        types = ", ".join(map(str, self.results.values()))
        return (
            f"func.func @{name}({', '.join(arguments)}) -> ({types}) {{\n"
            f"  {results} = {self.op} -> {types}\n"
            f"  return {results} : {types}\n}}\n"
        )


def spell_operands(types: Types, old: str = "", new: str = "") -> str:
    """The optional operands, whose keywords are their names with `old` replaced."""
    return " ".join(
        f"{key.replace(old, new, 1)}(%{key} : {type})"
        for key, type in types.items()
        if not key.endswith("_values")
    )


def list_functions(problem: Problem, schedule: str = "") -> dict[str, Function]:
    recipe, n, k = problem.recipe, problem.n, problem.k
    lhs = {f"lhs_{key}": t for key, t in recipe.inputs.get_parts(None, k).items()}
    rhs = {f"rhs_{key}": t for key, t in recipe.weight.get_parts(n, k).items()}
    x, y = TensorType((None, k), "bf16"), {"y": TensorType((None, n), "bf16")}

    attributes = f"{{quantir.schedule = {{{schedule}}}}}" if schedule else ""
    product = (
        f"quant.scaled_mm %lhs_values as {recipe.inputs},"
        f" %rhs_values as {recipe.weight} {spell_operands(lhs | rhs)} {attributes}"
        f" : {lhs['lhs_values']}, {rhs['rhs_values']}"
    )
    functions = {"product": Function(lhs, rhs, y, product)}
    if schedule or not recipe.inputs.scale:
        return functions

    stored = {key: lhs[key] for key in list(lhs)[1:] if recipe.is_static}
    computed = {key: lhs[key] for key in lhs if key not in stored}
    factors = {}
    cast = (
        f"quant.quantize %x to {recipe.inputs} {spell_operands(stored, 'lhs_')} : {x}"
    )
    if recipe.has_kronecker:
        left, right = (TensorType((size, size), "bf16") for size in problem.factors)
        factors = {"left": left, "right": right}
        cast = (
            f"quant.kronecker_quant %x, %left, %right to {recipe.inputs}"
            f" : {x}, {left}, {right}"
        )
    layer = (
        f"quant.linear @recipe %x, %rhs_values {spell_operands(rhs, 'rhs', 'weight')}"
        f" {spell_operands(stored, 'lhs', 'input')} {spell_operands(factors)}"
        f" : {x}, {rhs['rhs_values']}"
    )
    return functions | {
        "quantize": Function({"x": x} | stored, factors, computed, cast),
        "layer": Function({"x": x} | stored, rhs | factors, y, layer),
    }


def get_schedule(variant: str) -> str:
    """Any other variant is a flag of the compiler."""
    return variant if "=" in variant else ""


def write_module(problem: Problem, variant: str) -> str:
    functions = list_functions(problem, get_schedule(variant))
    text = "".join(function.write(name) for name, function in functions.items())
    if "layer" not in functions:
        return text
    return f'quant.recipe @recipe = "{problem.recipe_name}"\n{text}'
