command: [caddy, file-server, --root, /tmp, --listen, ":8000"]
params: { port: 8000, path: /metrics.txt, interval: 1 }

# The value is a label, and the sample says which is the latest. It is shown only until it has been scraped, so that
# what is read later comes from storage. The job that it claims must not be honoured.
write:
  - sh
  - -c
  - |
    trap 'rm /tmp/metrics.txt' EXIT
    now=$(date +%s)
    echo "contract{job=\"$METRICS_JOB\",key=\"$KEY\",value=\"$VALUE\"} $now" >/tmp/metrics.txt
    for _ in $(seq 80); do
      series=$(curl -fsS "$METRICS_SERIES_URL") || exit
      echo "$series" | grep -q "\"key\":\"$KEY\",\"value\":\"$VALUE\"},\"value\":.[0-9.]*,\"$now\"" && exit
      sleep 0.5
    done
    exit 1
read:
  - sh
  - -c
  - |
    curl -fsSG "$METRICS_SERIES_URL" --data-urlencode "query=last_over_time(contract{job=\"$METRICS_JOB\"}[1h])" |
      grep -o "\"key\":\"$KEY\",[^]]*" | sort -t '"' -k 12,12n | tail -n 1
login: [sh, -c, 'curl -fsS -o /dev/null "$METRICS_SERIES_URL"']

skip:
  sessions: HTTP has no session.
  backup: Prometheus has no way to export and replace one job's series while it runs.
