generate: [MARIADB_ROOT_PASSWORD]
data:
  databases: volume
memory: 128m

preflight:
  mariadb:
    - sh
    - -c
    - |
      series() { sed -nE 's/^[^0-9]*([0-9]+\.[0-9]+)\..*/\1/p'; }
      new=$(mariadbd --version 2>/dev/null | series)
      [ -n "$new" ] || { echo 'This image has no MariaDB server.'; exit 1; }
      # Release 11 renamed the file.
      for file in /var/lib/mysql/mariadb_upgrade_info /var/lib/mysql/mysql_upgrade_info; do
        [ -f "$file" ] || continue
        old=$(tr -d '\000' <"$file" | series)
        if [ -n "$old" ] && [ $((${new%.*} * 100 + ${new#*.})) -lt $((${old%.*} * 100 + ${old#*.})) ]; then
          echo "The data is from MariaDB $old, and cannot go back to $new. Dump it and restore it into a new server."
          exit 1
        fi
      done
