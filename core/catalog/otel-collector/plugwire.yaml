data:
  logins: volume
memory: 96m
