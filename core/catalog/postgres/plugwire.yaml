generate: [POSTGRES_PASSWORD]
data:
  databases: volume
memory: 64m
