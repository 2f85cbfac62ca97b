# Each edge gets a database, and a user with every privilege on it but that of granting them.
service: mariadb
port: 3306
provides: [mysql]
function: its MySQL database
params: [charset, collation]

outputs:
  type: mysql
  database: "{{ name }}"
  url: "mysql://{{ user }}:{{ password }}@{{ host }}:{{ port }}/{{ name }}"

env:
  DATABASE_URL: "{{ url }}"
  MYSQL_HOST: "{{ host }}"
  MYSQL_PORT: "{{ port }}"
  MYSQL_DATABASE: "{{ name }}"
  MYSQL_USER: "{{ user }}"
  MYSQL_PASSWORD: "{{ password }}"
  # The command-line clients read these two.
  MYSQL_TCP_PORT: "{{ port }}"
  MYSQL_PWD: "{{ password }}"

grant: [/plugwire/mariadb.sh, grant]
revoke: [/plugwire/mariadb.sh, revoke]
purge: [/plugwire/mariadb.sh, purge]
logins: [/plugwire/mariadb.sh, logins]
verify: [/plugwire/mariadb.sh, verify]
dump: [/plugwire/mariadb.sh, dump]
dump_is_snapshot: true
restore: [/plugwire/mariadb.sh, restore]
shell: [/plugwire/mariadb.sh, shell]
