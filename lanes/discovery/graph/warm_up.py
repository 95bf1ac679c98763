"""The kernel's first compilation takes many seconds, so it runs aside and the caller stays stoppable."""

import numpy as np

from lanes.discovery.graph.fitting import evaluate
from lanes.discovery.graph.graph import Graph
from lanes.discovery.graph.samples import Samples
from lanes.utils.compiled import Compilation


def _compile() -> None:
    evaluate(Graph.constant(1), Samples.of(np.arange(3.0)[:, None], np.arange(3.0)))


wait_for_kernel = Compilation(_compile, "discovery").wait
