"""Sampling from a language model. Batches run in parallel, and each is stored as soon as it is finished."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from raytab.generators.base import NO_JOURNAL, Journal, State
from raytab.generators.llm.batches import Batch, BatchResult, pack_results, plan_batches, unpack_results
from raytab.generators.llm.prompt import Prompts
from raytab.generators.llm.recipe import LLMRecipe
from raytab.generators.llm.replies import Reply, read_reply, without_cut_row
from raytab.generators.rows import KeepsRows
from raytab.support.errors import RunError
from raytab.support.seeds import derive_seed
from raytab.tables import Table

if TYPE_CHECKING:
    from raytab.generators.llm.server import Server

_HOPELESS_AFTER = 3  # sampling stops if this many batches have given no valid row at all


class LLM(KeepsRows):
    """Shows a language model batches of training rows, and asks it for new rows like them."""

    recipe_class = LLMRecipe
    recipe: LLMRecipe

    def sample(self, rows: int, seed: int, journal: Journal = NO_JOURNAL) -> Table:
        """Return up to `rows` rows, with a warning if there are fewer. Raise `RunError` if there are none."""
        self.recipe.check(self.schema)  # a restored model has not been through `fit`
        from raytab.generators.llm.server import Server  # imports openai, which `check` has just found

        plan_seed = derive_seed(self.fit_seed, seed)
        batches = list(plan_batches(len(self.table), self.recipe.batch_size, rows, plan_seed))
        results = unpack_results(journal.resume() or State())
        prompts = Prompts(self.recipe, self.table)

        def still_wanted() -> Iterator[Batch]:
            for batch in batches:
                if len(results) >= _HOPELESS_AFTER and not any(len(result.values) for result in results.values()):
                    return
                if batch.number not in results:
                    yield batch

        with contextlib.closing(Server(self.recipe)) as server:
            fill = partial(self._fill, server=server, prompts=prompts)
            for batch, result in _as_finished(fill, still_wanted(), self.recipe.concurrency):
                results[batch.number] = result
                journal.checkpoint(pack_results(results))  # due or not, since each was paid for
                journal.report(len(results) / len(batches))
        return self._gather([results[number] for number in sorted(results)], rows, journal)

    def _fill(self, batch: Batch, server: "Server", prompts: Prompts) -> BatchResult:
        """Ask for the rows that the batch still lacks, until it is full or the retries run out.

        After a reply that ends at the length limit, the rest are asked for in smaller parts.
        """
        values = np.empty((0, len(self.schema.features)))
        dropped = 0
        unusable = 0
        part = batch.rows  # the most rows to ask for at once
        tries = 1 + self.recipe.retries
        for attempt in itertools.count():
            asked = min(batch.rows - len(values), part)
            if not (asked and tries):
                break
            messages = prompts.messages(self.table.take(batch.examples), asked)
            answer = server.ask(messages, prompts.response_format(asked), derive_seed(batch.seed, attempt))
            reply = read_reply(without_cut_row(answer.text) if answer.cut_off else answer.text, self.schema)
            if reply is None or answer.cut_off:
                unusable += 1
            reply = reply or Reply(values[:0], dropped=0)
            values = np.concatenate([values, reply.values[:asked]])
            dropped += reply.dropped
            if len(reply.values) >= asked:
                continue
            if answer.cut_off:
                # As many rows as were finished will fit. With few or none to go by, a quarter may.
                finished = len(reply.values) + reply.dropped
                part = min(max(finished, asked // 4, 1), part - 1)
            if not (answer.cut_off and len(reply.values)):
                tries -= 1
        return BatchResult(values, dropped, unusable)

    def _gather(self, results: list[BatchResult], rows: int, journal: Journal) -> Table:
        values = np.concatenate([result.values for result in results])
        dropped = sum(result.dropped_rows for result in results)
        unusable = sum(result.unusable_replies for result in results)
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
    work: Callable[[Batch], BatchResult], batches: Iterable[Batch], concurrency: int
) -> Iterator[tuple[Batch, BatchResult]]:
    """Run `work` on up to `concurrency` batches at a time, and yield each batch with its result as it finishes.

    After a failure no more batches start. Those under way are still yielded, and then the failure is raised.
    """
    waiting = iter(batches)
    running: dict[Future[BatchResult], Batch] = {}
    failure: BaseException | None = None
    with ThreadPoolExecutor(concurrency) as pool:
        while True:
            free_slots = 0 if failure else concurrency - len(running)
            for batch in itertools.islice(waiting, free_slots):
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
