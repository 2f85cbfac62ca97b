terraform {
  required_providers {
    plugwire = { source = "plugwire/plugwire" }
  }
}

provider "plugwire" {
  gateway = { address = "127.0.0.1", http_port = 8080, https_port = 8443, tls = "off" }
}

variable "title" {
  description = "The name on Gitea's pages."
  default     = "Gitea"
}

variable "rotation" {
  description = "Change it to give Gitea a new database login."
  default     = "1"
}

resource "plugwire_app" "postgres" {
  name   = "postgres"
  source = "builtin:postgres"
}

# Make the first user with:
#   docker exec gitea-server-1 gitea admin user create --admin --username NAME --email ADDRESS --random-password
resource "plugwire_app" "gitea" {
  name   = "gitea"
  source = "${path.module}/gitea"
  vars   = { TITLE = var.title, ROOT_URL = "http://gitea.localhost:8080/" }

  integrations = { db = plugwire_app.postgres.ref }
  rotate       = { db = var.rotation }

  hosts = { "gitea.localhost" = "server:3000" }
}

output "url" {
  value = plugwire_app.gitea.urls["gitea.localhost"]
}
