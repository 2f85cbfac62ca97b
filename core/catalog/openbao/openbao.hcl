api_addr      = "http://127.0.0.1:8200"
cluster_addr  = "https://127.0.0.1:8201"
disable_mlock = true

listener "tcp" {
  address         = "0.0.0.0:8200"
  cluster_address = "127.0.0.1:8201"
  tls_disable     = true
}

storage "raft" {
  path    = "/openbao/file/raft"
  node_id = "openbao"
  # A single node has nobody to wait for before it elects itself.
  performance_multiplier = 1
}

# The secrets are too long to guess, and a lockout would let one consumer shut out another.
user_lockout "all" {
  disable_lockout = "true"
}
