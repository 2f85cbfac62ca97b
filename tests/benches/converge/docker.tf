# Wired, it has the same networks, logins and routes as Plugwire makes. The logins come from a first-run script.

locals {
  kinds    = local.wired ? ["own", "sql", "route"] : ["own"]
  networks = flatten([for n in range(local.apps) : [for kind in local.kinds : "${kind}${n}"]])
}

data "docker_image" "image" {
  for_each = merge({ app = "busybox:1.37" }, local.wired ? { sql = "postgres:18.3-alpine", route = "caddy:2.11.2-alpine" } : {})
  name     = each.value
}

resource "docker_network" "network" {
  for_each = { for index, name in local.networks : name => index }
  name     = each.key
  internal = !startswith(each.key, "own")
  ipam_config {
    subnet  = "10.213.${each.value}.0/27"
    gateway = "10.213.${each.value}.1"
  }
}

resource "docker_volume" "data" {
  count = local.apps
  name  = "app${count.index}"
}

resource "docker_container" "app" {
  count        = local.apps
  name         = "app${count.index}"
  image        = data.docker_image.image["app"].id
  init         = true
  command      = ["httpd", "-f", "-h", "/etc"]
  env          = ["VERSION=${count.index == 0 ? local.version : 1}"]
  wait         = local.waits
  wait_timeout = 300
  depends_on   = [docker_container.postgres]
  dynamic "networks_advanced" {
    for_each = local.kinds
    content {
      name = docker_network.network["${networks_advanced.value}${count.index}"].name
    }
  }
  volumes {
    volume_name    = docker_volume.data[count.index].name
    container_path = "/data"
  }
  healthcheck {
    test     = ["CMD", "wget", "-qO-", "http://127.0.0.1/hostname"]
    interval = "${local.interval}s"
  }
}

resource "docker_container" "postgres" {
  count        = local.wired ? 1 : 0
  name         = "postgres"
  image        = data.docker_image.image["sql"].id
  env          = ["POSTGRES_PASSWORD=bench"]
  wait         = true
  wait_timeout = 300
  dynamic "networks_advanced" {
    for_each = range(local.apps)
    content {
      name = docker_network.network["sql${networks_advanced.value}"].name
    }
  }
  upload {
    file    = "/docker-entrypoint-initdb.d/apps.sql"
    content = join("\n", [for n in range(local.apps) : "CREATE ROLE app${n} LOGIN PASSWORD 'app${n}'; CREATE DATABASE app${n} OWNER app${n};"])
  }
  healthcheck {
    test     = ["CMD", "pg_isready", "--host", "127.0.0.1"]
    interval = "${local.interval}s"
  }
}

resource "docker_container" "gateway" {
  count = local.wired ? 1 : 0
  name  = "gateway"
  image = data.docker_image.image["route"].id
  dynamic "networks_advanced" {
    for_each = concat(["bridge"], [for n in range(local.apps) : docker_network.network["route${n}"].name])
    content {
      name = networks_advanced.value
    }
  }
  ports {
    internal = 8080
    external = 8080
  }
  upload {
    file    = "/etc/caddy/Caddyfile"
    content = join("\n", [for n in range(local.apps) : "http://app${n}.test:8080 {\n reverse_proxy app${n}:80\n}"])
  }
}
