/* Repoints one plug and removes another.
 * Build: cc merge.c $(pkg-config --cflags --libs plugwire) */
#include <plugwire.h>
#include <stdio.h>

int main(void) {
    const char *request =
        "{\"version\": 1,"
        " \"stored\": {\"integrations\": [{\"plug\": \"db\", \"provider\": \"old\"},"
        "                                 {\"plug\": \"cache\", \"provider\": \"valkey\"}]},"
        " \"tokens\": {\"integrations\": [\"db=new\", \"cache!\"]}}";
    char *reply = NULL;
    PlugwireStatus status = plugwire_merge(request, &reply);
    printf("libplugwire %s\n%s\n", plugwire_version(), reply);
    plugwire_free(reply);
    return status == PLUGWIRE_STATUS_OK ? 0 : 1;
}
