# In a transaction, which only a replica set allows.
write:
  - sh
  - -c
  - >-
    exec mongosh --quiet "$MONGODB_URI" --eval "
    const session = db.getMongo().startSession();
    session.startTransaction();
    session.getDatabase(db.getName()).pairs.replaceOne({ _id: '$KEY' }, { value: '$VALUE' }, { upsert: true });
    session.commitTransaction()"
read:
  - sh
  - -c
  - >-
    exec mongosh --quiet "$MONGODB_URI" --eval "print(db.pairs.findOne({ _id: '$KEY' }).value)"
login: [sh, -c, 'exec mongosh --quiet "$MONGODB_URI" --eval "db.pairs.findOne()"']
hold:
  - sh
  - -c
  - exec mongosh --quiet "$MONGODB_URI" --eval "for (;;) { db.pairs.findOne(); print('open'); sleep(500); }"
