/* Says hello, and then ignores its socket, so that only the server can end it. */
#include <stdio.h>
#include <stdlib.h>
#include <winsock2.h>

int main(void) {
    char secret[64], hello[200];
    unsigned short port;
    FILE *file = fopen(getenv("VPOD_ADAPTER_FILE"), "r");
    if (!file || fscanf(file, "{\"address\":\"127.0.0.1:%hu\",\"secret\":\"%63[0-9a-f]", &port, secret) != 2)
        return 1;
    WSADATA data;
    WSAStartup(MAKEWORD(2, 2), &data);
    SOCKET control = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in server = {.sin_family = AF_INET, .sin_port = htons(port)};
    server.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (connect(control, (struct sockaddr *)&server, sizeof server))
        return 2;
    int length = sprintf(hello, "{\"hello\":{\"version\":1,\"secret\":\"%s\",\"links\":[\"LINK_MUNGA\"]}}\n", secret);
    send(control, hello, length, 0);
    Sleep(600000);
    return 0;
}
