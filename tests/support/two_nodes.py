"""A Ray cluster of two nodes on loopback. It prints its address, and a line of input kills its second node."""

import sys

from offeval.pipeline.ray.connection import confined

with confined():
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    try:
        # One core makes one worker. The short health checks let the cluster see soon that a node has gone.
        checks = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000}
        cluster.add_node(resources={"TPU": 0}, include_dashboard=False, no_monitor=True, _system_config=checks)
        second = cluster.add_node(resources={"TPU": 0}, env_vars={"SECOND_NODE": "1"})
        print(cluster.address, flush=True)
        for _ in sys.stdin:
            cluster.remove_node(second, allow_graceful=False)
    finally:
        cluster.shutdown()
