/* Stands in for a game: prints its arguments, starts a child, and waits to be killed. */
#include <process.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

int main(int count, char **arguments) {
    if (count == 2 && strcmp(arguments[1], "child") == 0) {
        printf("the child is up\n");
    } else {
        for (int each = 1; each < count; each++) {
            FILE *file = fopen(arguments[each], "r");
            printf("argument [%s]%s\n", arguments[each], file ? " opens" : "");
        }
        printf("VPOD_HOME is %s\n", getenv("VPOD_HOME") ? "set" : "unset");
        _spawnl(_P_NOWAIT, arguments[0], "game.exe", "child", NULL);
    }
    fflush(stdout);
    Sleep(300 * 1000);
    return 0;
}
