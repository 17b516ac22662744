"""A Ray cluster, on which decoding and encoding run while `on_ray` is in force."""

import logging
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from protovox.errors import InputError
from protovox.progress import notice

if TYPE_CHECKING:
    import torch

T = TypeVar("T")

_ATTEMPTS = 5  # of a task whose worker dies
_GPU_SHARE = 0.5  # so that one batch is prepared while another runs
_INSTALL = 'in Protovox\'s folder, run `pip install ".[ray]"`.'
_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}


@dataclass(frozen=True)
class Task(Generic[T]):
    """A task is one piece of work that was submitted to Ray."""

    reference: Any

    def result(self) -> T:
        """Wait for the result. A failure that the user can mend becomes an `InputError`."""
        import ray

        try:
            return ray.get(self.reference)
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, InputError):
                raise InputError(f"On a Ray worker: {error.cause}") from None
            if isinstance(error.cause, ImportError):
                raise InputError(
                    f"A Ray worker says: {error.cause}. Install Protovox on each node."
                ) from None
            raise
        except (ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError) as error:
            raise InputError(
                f"Ray's workers died {_ATTEMPTS} times over one batch, perhaps for lack of memory. What is "
                "encoded is cached, so a rerun goes on from there."
            ) from error


class Cluster:
    """This submits tasks to Ray. They hold no state, so Ray repeats the task of a worker that dies."""

    def __init__(self, use_gpus: bool) -> None:
        import ray

        self._resources, self._use_gpus = ray.cluster_resources, use_gpus
        self._run = ray.remote(max_retries=_ATTEMPTS - 1, max_calls=0)(lambda work, *inputs: work(*inputs))

    @property
    def cores(self) -> int:
        """Count the cluster's cores."""
        return max(1, int(self._resources().get("CPU", 0)))

    @property
    def gpu_slots(self) -> int:
        """Count the batches that its GPUs take at once."""
        return int(self._resources().get("GPU", 0) / _GPU_SHARE) if self._use_gpus else 0

    def submit(self, work: Callable[..., T], *inputs: object, on_gpu: bool = False) -> Task[T]:
        """Start `work(*inputs)` on a worker."""
        needs = {"num_cpus": 0, "num_gpus": _GPU_SHARE} if on_gpu else {"num_cpus": 1}
        return Task(self._run.options(**needs).remote(work, *inputs))


current: ContextVar[Cluster | None] = ContextVar("cluster", default=None)


@contextmanager
def on_ray(address: str | None, device: "str | torch.device" = "auto") -> Iterator[None]:
    """Decode and encode on Ray: "local" starts workers on this machine, and an address joins a cluster.

    With None nothing changes. A connection that the program has made itself is used, and left open.
    """
    if address is None:
        yield
        return
    try:
        import ray
    except ImportError:
        raise InputError(f"--ray needs Ray: {_INSTALL}") from None
    own = not ray.is_initialized()
    if own:
        start_local() if address == "local" else _join(address)
    cluster = Cluster(use_gpus=not str(device).startswith("cpu"))
    if own:
        where = "on this machine" if address == "local" else f"at {address}, which is sent the audio"
        notice(f"Using Ray {where}. Cores: {cluster.cores}; GPUs: {round(cluster.gpu_slots * _GPU_SHARE)}.")
    token = current.set(cluster)
    try:
        yield
    finally:
        current.reset(token)
        if own:
            ray.shutdown()


def start_local(**options: Any) -> Any:
    """Start Ray on the loopback address alone, with usage reporting off.

    Ray's API server is left out, as it asks cloud metadata addresses even then. That takes two of Ray's
    private names, and a version without them is refused.
    """
    from unittest.mock import patch

    import ray

    with ExitStack() as stack:
        stack.enter_context(
            patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
        )
        try:
            stack.enter_context(patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False))
            stack.enter_context(patch("ray._private.node.Node.start_api_server"))
        except (AttributeError, ImportError) as error:
            raise InputError(
                f"Ray {ray.__version__} cannot be started so that it stays off the network. Leave out "
                f"--ray, or install a supported version: {_INSTALL}"
            ) from error
        return ray.init("local", include_dashboard=False, **_QUIET, **options)


def _join(address: str) -> None:
    import ray

    advice = "Give local, auto, or the HOST:PORT of a running cluster's head."
    try:
        if address != "auto":  # Ray itself would go on trying for many minutes
            host, _, port = address.removeprefix("ray://").rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        ray.init(address, **_QUIET)
    except (OSError, ValueError, OverflowError, RuntimeError) as error:
        raise InputError(f"Cannot join a Ray cluster at {address!r} ({error}). {advice}") from error
