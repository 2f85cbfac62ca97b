/* Answers each line of its input, "CALL REQUEST", with "STATUS REPLY". */
#define _POSIX_C_SOURCE 200809L
#include <plugwire.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    const char *name;
    PlugwireStatus (*function)(const char *, char **);
} CALLS[] = {
    {"parse_token ", plugwire_parse_token},
    {"diff ", plugwire_diff},
    {"merge ", plugwire_merge},
    {"check_required ", plugwire_check_required},
    {"validate_folder ", plugwire_validate_folder},
    {"footprint ", plugwire_footprint},
    {"plan ", plugwire_plan},
    {"impact ", plugwire_impact},
    {"check_consent ", plugwire_check_consent},
    {"receipt ", plugwire_receipt},
};

int main(void) {
    char *line = NULL;
    size_t size = 0;
    while (getline(&line, &size, stdin) > 0) {
        for (size_t i = 0; i < sizeof CALLS / sizeof *CALLS; i++) {
            size_t length = strlen(CALLS[i].name);
            if (strncmp(line, CALLS[i].name, length) == 0) {
                char *reply = NULL;
                PlugwireStatus status = CALLS[i].function(line + length, &reply);
                printf("%d %s\n", (int)status, reply);
                fflush(stdout);
                plugwire_free(reply);
            }
        }
    }
    free(line);
    return 0;
}
