socket: postgres
required: true
env:
  GITEA__database__DB_TYPE: postgres
  GITEA__database__HOST: "{{ host }}:{{ port }}"
  GITEA__database__NAME: "{{ name }}"
  GITEA__database__USER: "{{ user }}"
  GITEA__database__PASSWD: "{{ password }}"
