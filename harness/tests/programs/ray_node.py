"""A further node of a Ray cluster on loopback, which takes the words of `ray start --block --address=HOST:PORT`.

The setting that keeps Ray from looking for an outward address also makes its own command refuse to be a second node.
This starts the same raylet, with that setting left as it is.
"""

import signal
import sys

from ray._private.node import Node
from ray._private.parameter import RayParams

(address,) = (word.partition("=")[2] for word in sys.argv if word.startswith("--address="))
sizes = {"num_cpus": 1, "resources": {"second": 1}, "object_store_memory": 100_000_000}
node = Node(RayParams(gcs_address=address, node_ip_address="127.0.0.1", **sizes), head=False, shutdown_at_exit=True)
signal.pause()
