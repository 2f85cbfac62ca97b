data:
  logs: volume
  logins: volume
memory: 192m
