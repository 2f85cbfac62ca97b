data:
  messages: volume
memory: 128m

preflight:
  rabbitmq:
    - sh
    - -c
    - |
      [ -s /var/lib/rabbitmq/version ] || exit 0
      old=$(cut -d. -f1,2 /var/lib/rabbitmq/version) new=$(echo "$RABBITMQ_VERSION" | cut -d. -f1,2)
      major=${old%.*} minor=${old#*.}
      case $new in "$old" | "$major.$((minor + 1))" | "$((major + 1)).0") exit 0 ;; esac
      echo "The data is from RabbitMQ $old, and this image has ${new:-no version}. Upgrade one series at a time, and never downgrade."
      exit 1
