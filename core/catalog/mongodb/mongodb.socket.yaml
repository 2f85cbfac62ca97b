# Each edge gets a database, and a user in it that may do all but manage users.
service: mongodb
port: 27017
provides: [document_database]
function: its document database
params: []

outputs:
  type: mongodb
  database: "{{ name }}"
  # The replica set names its one member by a loopback address, so drivers must not look for members.
  url: "mongodb://{{ user }}:{{ password }}@{{ host }}:{{ port }}/{{ name }}?directConnection=true"

env:
  MONGODB_URI: "{{ url }}"
  MONGODB_URL: "{{ url }}"
  MONGO_URL: "{{ url }}"
  MONGODB_DATABASE: "{{ name }}"

grant: [/plugwire/mongodb.sh, grant]
revoke: [/plugwire/mongodb.sh, revoke]
purge: [/plugwire/mongodb.sh, purge]
logins: [/plugwire/mongodb.sh, logins]
verify: [/plugwire/mongodb.sh, verify]
dump: [/plugwire/mongodb.sh, dump]
restore: [/plugwire/mongodb.sh, restore]
shell: [/plugwire/mongodb.sh, shell]
