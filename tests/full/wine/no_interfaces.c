/*
 * Wine 8 binds a UDP socket to every address if its own address is that of no interface, as 127.0.0.2
 * is not. If the wineserver cannot list the interfaces, it binds the address that it was asked for.
 */
struct ifaddrs;

int getifaddrs(struct ifaddrs **list) {
    (void)list;
    return -1;
}
