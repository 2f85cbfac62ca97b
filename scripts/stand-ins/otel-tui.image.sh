# shellcheck shell=bash disable=SC2034,SC2154
# Sourced by scripts/stand-in.
# A viewer that takes OTLP with the OpenTelemetry Collector's own receiver.
otel-tui_image() {
    busybox_image
    conda_env otel-tui otel-tui=0.7.1
    programs "$tools/conda/otel-tui" /bin/bash "$tools/conda/otel-tui/bin/otel-tui"
    # A terminal that nobody is attached to has no size, and so would show nothing.
    settings+=('ENV TERM=xterm' 'EXPOSE 4318' 'CMD ["sh", "-c", "stty rows 50 cols 200 && exec otel-tui"]')
}
