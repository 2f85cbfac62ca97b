write: [sh, -c, 'valkey-cli -e --no-auth-warning -u "$REDIS_URL" SET "$REDIS_PREFIX$KEY" "$VALUE"']
read: [sh, -c, 'valkey-cli -e --no-auth-warning -u "$REDIS_URL" GET "$REDIS_PREFIX$KEY"']
login:
  - sh
  - -c
  - REDISCLI_AUTH="$REDIS_PASSWORD" valkey-cli -e -h "$REDIS_HOST" -p "$REDIS_PORT" --user "$REDIS_USERNAME" PING
# A repeated command does not reconnect.
hold: [sh, -c, 'exec valkey-cli -e --no-auth-warning -u "$VALKEY_URL" -r -1 -i 0.5 ECHO open']
