# Values go in through a procedure and a trigger, and come out through a view. These are made once, so they must
# outlive their definer and survive a restore under another name.
write:
  - sh
  - -c
  - |
    exec mariadb -u "$MYSQL_USER" "$MYSQL_DATABASE" <<SQL
    CREATE TABLE IF NOT EXISTS pairs (k VARCHAR(64) PRIMARY KEY, given TEXT, copied TEXT);
    CREATE TRIGGER IF NOT EXISTS copy_value BEFORE INSERT ON pairs FOR EACH ROW SET NEW.copied = NEW.given;
    CREATE PROCEDURE IF NOT EXISTS put(a TEXT, b TEXT) REPLACE INTO $MYSQL_DATABASE.pairs (k, given) VALUES (a, b);
    CREATE VIEW IF NOT EXISTS copies AS SELECT k, copied FROM pairs;
    CALL put('$KEY', '$VALUE');
    SQL
read:
  - sh
  - -c
  - exec mariadb -N -u "$MYSQL_USER" "$MYSQL_DATABASE" -e "SELECT copied FROM copies WHERE k = '$KEY'"
login: [sh, -c, 'exec mariadb -u "$MYSQL_USER" -e "SELECT 1"']
hold:
  - sh
  - -c
  - yes "SELECT 'open'; DO SLEEP(0.5);" | mariadb -N --unbuffered --skip-reconnect -u "$MYSQL_USER" "$MYSQL_DATABASE"
