services:
  caddy:
    # For its curl.
    image: caddy:2.11.2-alpine
    volumes:
      - ./check.sh:/plugwire/check.sh:ro
      - ./curl.sh:/plugwire/curl.sh:ro
