"""What the terminal shows after a verdict: what it means, and what to do next."""

from raytab.cli.display import say
from raytab.workflows.result import Result


def show_advice(result: Result) -> None:
    """Print a result's figures for a population, its outlook and its remedies, if it has any."""
    if result.population:
        say("\nIn the population", "bold")
        say("\n".join(result.population.sentences))
    if result.outlook and result.outlook.sentences:
        say("\nWhat would settle it", "bold")
        say("\n".join(result.outlook.sentences))
    if result.advice:
        say("\nWhat to change", "bold")
        for number, remedy in enumerate(result.advice.remedies, 1):
            say(f"{number}. {remedy.description}. {remedy.outcome} {remedy.cost}".rstrip())
            say(f"   {remedy.command}")
        say("\n".join(result.advice.notes))
