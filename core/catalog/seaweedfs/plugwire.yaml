generate: [ADMIN_SECRET_KEY]
data:
  objects: volume
memory: 128m
