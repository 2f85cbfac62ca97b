terraform {
  required_providers {
    plugwire = { source = "plugwire/plugwire" }
  }
}

# With no target, Plugwire uses the engine that the docker command would.
provider "plugwire" {
  gateway = { address = "127.0.0.1", http_port = 8080, https_port = 8443, tls = "off" }
  images  = local.images
}

resource "plugwire_app" "postgres" {
  name   = "postgres"
  source = "builtin:postgres"
}

resource "plugwire_app" "guestbook" {
  name   = "guestbook"
  source = "${path.module}/guestbook"
  vars   = var.postgres_image == null ? {} : { IMAGE = var.postgres_image }

  # Makes a database, a login and a private network path, and sets DATABASE_URL.
  integrations = { db = plugwire_app.postgres.ref }

  hosts = { "guestbook.localhost" = "web:3000" }
}

output "url" {
  value = plugwire_app.guestbook.urls["guestbook.localhost"]
}
