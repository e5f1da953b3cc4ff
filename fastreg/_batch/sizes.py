"""How much work goes into a chunk. Nothing here depends on the number of threads."""

import math
from typing import Any

from .job import SCRATCH_BYTES, Chunk, Job

# The shortest chunk, and the longest, which bounds the work that goes on after Ctrl-C.
_CHUNK_NS, _LONGEST_NS = 3e6, 1e8
# The Python around a chunk. It is slow, since the last kernel has pushed it out of the caches.
_PYTHON_NS = 4e5
# Up to this, a call runs on the calling thread: it ends before Ctrl-C or a bar could matter.
_QUICK_NS = 2e7


def is_quick(job: Job[Any], whole: Chunk) -> bool:
    return whole.count > 0 and whole.count * job.cost(whole) < _QUICK_NS


def _balanced(work: float) -> float:
    """The nanoseconds for each part of so much work.

    On enough cores it all takes one part's time, plus the Python of all parts in turn. That sum is
    least where a part takes the geometric mean of the work and of one part's Python.
    """
    return min(math.sqrt(work * _PYTHON_NS), _LONGEST_NS)


def chunk_size(job: Job[Any], whole: Chunk, copied: float = 0.0, share: float = 1.0) -> int:
    """Instances in a chunk, or in one that takes only a `share` of the usual time.

    `copied` is the bytes that the driver holds for each instance.
    """
    cost = max(job.cost(whole), 1.0)
    affordable = cost * SCRATCH_BYTES / max(job.scratch(whole) + copied, 1)
    duration = share * max(min(_balanced(whole.count * cost), affordable), _CHUNK_NS)
    grain = min(job.grain, math.ceil(_LONGEST_NS / cost))
    return max(math.ceil(duration / cost / grain) * grain, job.least_chunk(whole))


def in_groups(c: Chunk, repeats: int, cost: float, scratch: float) -> list[range]:
    """Groups of a chunk's folds or subsamples to solve at once, and to give to `Chunk.map`.

    `cost` and `scratch` are for one instance on one of them.
    """
    each = c.count * cost
    duration = _balanced(repeats * each) if c.alone else _LONGEST_NS
    size = math.ceil(min(duration / each, SCRATCH_BYTES / (c.count * scratch)))
    return [range(repeats)[first : first + size] for first in range(0, repeats, size)]


def fill_a_group(c: Chunk, cost: float, scratch: float) -> int:
    """A `least_chunk`: so many targets of one design that each of `in_groups` has one repeat.

    The targets are then not copied for each repeat, and `Chunk.map` keeps the threads busy.
    """
    return min(c.per_design, math.ceil(min(_LONGEST_NS / 2 / cost, SCRATCH_BYTES / scratch)))
