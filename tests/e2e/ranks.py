"""Every rank talks to every other, then prints the most memory that any has had, in KiB.

The argument, if any, is how many seconds rank 0 stays out of MPI after its last sends.
"""

import resource
import sys
import time

from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
for length in (8, 100_000):
    got = world.alltoall([bytes([rank, other]) * length for other in range(size)])
    assert got == [bytes([other, rank]) * length for other in range(size)]
from_left = bytearray(1)
requests = [world.Issend(bytes([rank]), (rank + 1) % size), world.isend(rank, (rank + 1) % size)]
world.Recv(from_left)
assert from_left[0] == world.mprobe().recv() == (rank - 1) % size
MPI.Request.Waitall(requests)

world.barrier()
if rank == 0:
    for other in [*range(1, size)] * 20:
        world.send(time.monotonic(), other)
    time.sleep(float(sys.argv[1]) if sys.argv[1:] else 0)
else:
    sent = min(world.recv(source=0) for _ in range(20))
    assert not sys.argv[1:] or time.monotonic() - sent < float(sys.argv[1]) / 2
peak = world.reduce(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, MPI.MAX)
if rank == 0:
    print(peak)
