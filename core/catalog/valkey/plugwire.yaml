generate: [VALKEY_ADMIN_PASSWORD]
# Eviction is server-wide, and many libraries need scripts, SCAN or keys of their own choosing.
per_edge: true
data:
  keys: volume
memory: 8m

preflight:
  valkey:
    - sh
    - -c
    - |
      for file in /data/appendonlydir/*.base.rdb; do
        # The checker passes a later format, which the server then refuses.
        report=$(valkey-check-rdb "$file" 2>&1) && case $report in *'Future RDB version'*) ;; *) continue ;; esac
        # There is no file yet, or a rewrite of the log has just removed it.
        [ -e "$file" ] || continue
        echo "$report" | tail -n 12
        echo 'This image cannot read the data. Use the version that wrote it, or a later one.'
        exit 1
      done
