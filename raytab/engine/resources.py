"""How much of a machine each model gets."""

from pydantic import NonNegativeFloat, PositiveInt, field_validator

from raytab.support.settings import Settings


class Resources(Settings):
    """The `resources` section of a job."""

    cpus_per_model: PositiveInt = 1
    gpus_per_model: NonNegativeFloat | None = None  # None: chosen from measured memory, if there are GPUs
    max_trainers: PositiveInt = 256
    checkpoint_seconds: NonNegativeFloat = 15
    wait_seconds: NonNegativeFloat = 1200  # for a node that fits a model; a GPU machine can take that long to start

    @field_validator("gpus_per_model")
    @classmethod
    def _one_gpu_at_most(cls, gpus: float | None) -> float | None:
        if gpus and gpus > 1:
            raise ValueError("a model trains on one GPU, so give 1 or a fraction")
        return gpus
