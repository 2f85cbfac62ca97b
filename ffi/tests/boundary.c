/* Bad pointers, bad text and many threads. */
#include <assert.h>
#include <plugwire.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

typedef PlugwireStatus (*Call)(const char *, char **);

static void expect(Call call, const char *request, PlugwireStatus status, const char *part) {
    char *reply = NULL;
    assert(call(request, &reply) == status);
    assert(strstr(reply, part) != NULL);
    plugwire_free(reply);
}

static void *merge_often(void *seed) {
    for (int round = 0; round < 200; round++) {
        char request[128], part[64];
        snprintf(request, sizeof request, "{\"version\":1,\"tokens\":{\"vars\":[\"K=%p-%d\"]}}", seed, round);
        snprintf(part, sizeof part, "\"K\":\"%p-%d\"", seed, round);
        expect(plugwire_merge, request, PLUGWIRE_STATUS_OK, part);
    }
    return NULL;
}

int main(void) {
    const Call calls[] = {plugwire_parse_token, plugwire_diff, plugwire_merge, plugwire_check_required,
                          plugwire_validate_folder, plugwire_footprint, plugwire_plan, plugwire_impact,
                          plugwire_check_consent, plugwire_receipt};
    static char deep[100000];
    memset(deep, '[', sizeof deep - 1);
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        assert(calls[i]("{}", NULL) == PLUGWIRE_STATUS_NULL_POINTER);
        expect(calls[i], NULL, PLUGWIRE_STATUS_NULL_POINTER, "request-invalid");
        expect(calls[i], "{\"version\": \"\xff\"}", PLUGWIRE_STATUS_BAD_UTF8, "not UTF-8");
        expect(calls[i], "", PLUGWIRE_STATUS_BAD_JSON, "request-invalid");
        expect(calls[i], "{}", PLUGWIRE_STATUS_BAD_JSON, "missing field `version`");
        expect(calls[i], "{\"version\": 1, \"typo\": 1}", PLUGWIRE_STATUS_BAD_JSON, "unknown field `typo`");
        expect(calls[i], deep, PLUGWIRE_STATUS_BAD_JSON, "request-invalid");
        expect(calls[i], "{\"new\": 1, \"version\": 2}", PLUGWIRE_STATUS_BAD_VERSION, "\"ok\":false");
    }
    expect(plugwire_merge, "{\"version\":1,\"tokens\":{\"vars\":[\"K\\u0000=\"]}}", PLUGWIRE_STATUS_REFUSED, "name-invalid");
    plugwire_free(NULL);

    pthread_t threads[8];
    for (size_t i = 0; i < 8; i++) assert(pthread_create(&threads[i], NULL, merge_often, (void *)(i + 1)) == 0);
    for (size_t i = 0; i < 8; i++) assert(pthread_join(threads[i], NULL) == 0);
    printf("%s\n", plugwire_version());
    return 0;
}
