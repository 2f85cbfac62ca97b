provider "plugwire" {
  gateway = { http_port = 8080, https_port = 8443, tls = "off" }
}

resource "plugwire_app" "app" {
  count  = local.apps
  name   = "app${count.index}"
  source = "./app"
  vars   = { VERSION = count.index == 0 ? local.version : 1 }
  needs  = local.wired ? ["sql"] : []
  hosts  = local.wired && count.index % local.routed == 0 ? { "app${count.index}.test" = "web:80" } : {}
}
