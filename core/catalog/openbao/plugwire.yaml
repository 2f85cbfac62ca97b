generate: { UNSEAL_SECRET: 64 }
data:
  secrets: volume
memory: 128m

preflight:
  openbao:
    - sh
    - -c
    - |
      [ -s /openbao/file/version ] || exit 0
      series() { sed -n 's/^[^ ]* v\([0-9]*\.[0-9]*\).*/\1/p'; }
      old=$(series </openbao/file/version) new=$(bao version | series)
      [ "$(printf '%s\n' "$old" "$new" | sort -t. -k1,1n -k2,2n | head -n 1)" != "$old" ] || exit 0
      echo "The data is from OpenBao $old, and this image has ${new:-no version}. Its storage cannot be downgraded."
      exit 1
