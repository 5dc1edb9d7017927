import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from raytab.generators.specs import ModelSpec, SampleSpec
from raytab.support.caching import cached_property


def test_a_value_is_computed_once_for_each_instance():
    @dataclass(frozen=True)
    class Frozen:
        @cached_property
        def value(self):
            return object()

    first, second = Frozen(), Frozen()
    assert first.value is first.value and first.value is not second.value


def test_two_threads_can_be_inside_one_property_as_the_keys_of_specs_need():
    both_inside = threading.Barrier(2, timeout=10)

    class Meeting:
        @cached_property
        def place(self):
            return both_inside.wait()

    with ThreadPoolExecutor(2) as threads:
        assert set(threads.map(lambda meeting: meeting.place, [Meeting(), Meeting()])) == {0, 1}
    assert isinstance(ModelSpec.key, cached_property) and isinstance(SampleSpec.key, cached_property)
