generate: [MONGODB_ROOT_PASSWORD]
data:
  databases: volume
memory: 256m

preflight:
  mongodb:
    - sh
    - -c
    - |
      # The health check writes this file. The server keeps the same fact where only a server can read it.
      [ -s /data/db/.series ] || exit 0
      old=$(cat /data/db/.series)
      new=$(mongod --version | sed -nE 's/^db version v([0-9]+\.[0-9]+)\..*/\1/p')
      major=${old%.*} minor=${old#*.}
      case $minor:$new in
      *:"$old" | 0:"$major".* | *:"$major.$((minor + 1))" | *:"$((major + 1)).0") ;;
      *)
        echo "The data is from MongoDB $old, which ${new:-this image} cannot open. Upgrade one release at a time, or dump and restore."
        exit 1
        ;;
      esac
