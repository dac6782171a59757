"""Joins the TUN devices `near` and `far`, and delays each packet by the given seconds."""

import collections
import fcntl
import os
import select
import struct
import sys
import time

TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x1, 0x1000
ends = [os.open("/dev/net/tun", os.O_RDWR) for _ in range(2)]
for end, name in zip(ends, (b"near", b"far")):
    fcntl.ioctl(end, TUNSETIFF, struct.pack("16sH", name, IFF_TUN | IFF_NO_PI))

under_way = collections.deque()
while True:
    wait = max(under_way[0][0] - time.monotonic(), 0) if under_way else None
    for end in select.select(ends, [], [], wait)[0]:
        under_way.append((time.monotonic() + float(sys.argv[1]), sum(ends) - end, os.read(end, 65536)))
    while under_way and under_way[0][0] <= time.monotonic():
        try:
            os.write(*under_way.popleft()[1:])
        except OSError:
            pass  # That device is not up yet.
