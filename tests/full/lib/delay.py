"""delay.py TUNNEL DEVICE SECONDS: what is routed to the tunnel leaves by the device, that late.

It stands in for netem, which not every kernel has.
"""

import asyncio
import fcntl
import os
import socket
import struct
import sys

TUNSETIFF = 0x400454CA
IFF_TUN_NO_PI = 0x1001


def main(name: str, device: str, seconds: str) -> None:
    tunnel = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(tunnel, TUNSETIFF, struct.pack("16sH", name.encode(), IFF_TUN_NO_PI))
    sender = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_RAW)
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, device.encode())
    loop = asyncio.new_event_loop()

    def hold() -> None:
        packet = os.read(tunnel, 65536)
        if packet[0] >> 4 == 4:
            target = (socket.inet_ntoa(packet[16:20]), 0)
            loop.call_later(float(seconds), sender.sendto, packet, target)

    loop.add_reader(tunnel, hold)
    loop.run_forever()


if __name__ == "__main__":
    main(*sys.argv[1:])
