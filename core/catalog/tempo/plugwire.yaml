data:
  traces: volume
  logins: volume
memory: 256m
