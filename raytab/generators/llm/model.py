"""Sampling: batches in parallel, each retried until it is full, and stored as soon as it is."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import TYPE_CHECKING

import numpy as np

from raytab.generators.base import NO_JOURNAL, Journal, State
from raytab.generators.llm.batches import Batch, Outcome, pack_outcomes, plan, unpack_outcomes
from raytab.generators.llm.prompt import Prompts
from raytab.generators.llm.recipe import LLMRecipe
from raytab.generators.llm.replies import read_reply
from raytab.generators.rows import KeepsRows
from raytab.support.errors import RunError
from raytab.support.seeds import derive_seed
from raytab.tables import Table

if TYPE_CHECKING:
    from raytab.generators.llm.server import Server

_HOPELESS_AFTER = 3  # batches without one valid row among them


class LLM(KeepsRows):
    recipe_class = LLMRecipe
    recipe: LLMRecipe

    def sample(self, rows: int, seed: int, journal: Journal = NO_JOURNAL) -> Table:
        self.recipe.check(self.schema)  # a restored model has not been through `fit`
        from raytab.generators.llm.server import Server  # only now is its package known to be there

        batches = list(plan(len(self.table), self.recipe.batch_size, rows, derive_seed(self.fit_seed, seed)))
        outcomes = unpack_outcomes(journal.resume() or State())
        prompts = Prompts(self.recipe, self.table)

        def still_wanted() -> Iterator[Batch]:
            for batch in batches:
                if len(outcomes) >= _HOPELESS_AFTER and not any(len(o.values) for o in outcomes.values()):
                    return
                if batch.number not in outcomes:
                    yield batch

        with contextlib.closing(Server(self.recipe)) as server:
            finished = _as_finished(
                lambda batch: self._fill(batch, server, prompts), still_wanted(), self.recipe.concurrency
            )
            for batch, outcome in finished:
                outcomes[batch.number] = outcome
                journal.checkpoint(pack_outcomes(outcomes))  # due or not, since each was paid for
                journal.report(len(outcomes) / len(batches))
        return self._gather([outcomes[number] for number in sorted(outcomes)], rows, journal)

    def _fill(self, batch: Batch, server: "Server", prompts: Prompts) -> Outcome:
        values, dropped, unusable = np.empty((0, len(self.schema.features))), 0, 0
        for attempt in range(1 + self.recipe.retries):
            if not (lacking := batch.rows - len(values)):
                break
            messages = prompts.messages(self.table.take(batch.examples), lacking)
            text = server.ask(messages, prompts.response_format(lacking), derive_seed(batch.seed, attempt))
            if reply := read_reply(text, self.schema):
                values, dropped = np.concatenate([values, reply.values[:lacking]]), dropped + reply.dropped
            else:
                unusable += 1
        return Outcome(values, dropped, unusable)

    def _gather(self, outcomes: list[Outcome], rows: int, journal: Journal) -> Table:
        values = np.concatenate([outcome.values for outcome in outcomes])
        dropped = sum(outcome.dropped_rows for outcome in outcomes)
        unusable = sum(outcome.unusable_replies for outcome in outcomes)
        losses = (
            f"Rows dropped for not suiting the columns: {dropped}. Replies refused, cut off or not a table: {unusable}."
        )
        if not len(values):
            raise RunError(
                f"the LLM gave no valid row. {losses} Try a smaller generator.batch_size, a larger "
                "generator.max_tokens or another model."
            )
        if dropped or unusable or len(values) < rows:
            journal.warn(f"The LLM gave {len(values)} of the {rows} rows asked for. {losses}")
        return Table(self.schema, values)


def _as_finished(
    work: Callable[[Batch], Outcome], batches: Iterable[Batch], concurrency: int
) -> Iterator[tuple[Batch, Outcome]]:
    """After a failure nothing more starts, but what is under way is still delivered before it is raised."""
    waiting = iter(batches)
    running: dict[Future[Outcome], Batch] = {}
    failure: BaseException | None = None
    with ThreadPoolExecutor(concurrency) as pool:
        while True:
            for batch in itertools.islice(waiting, 0 if failure else concurrency - len(running)):
                running[pool.submit(work, batch)] = batch
            if not running:
                break
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                batch = running.pop(future)
                if error := future.exception():
                    failure = failure or error
                else:
                    yield batch, future.result()
    if failure:
        raise failure
