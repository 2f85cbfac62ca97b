# One copy of the guestbook for each open pull request, each with a database of its own at one shared PostgreSQL.

terraform {
  required_providers {
    plugwire = { source = "plugwire/plugwire" }
  }
}

provider "plugwire" {
  environment = "previews"
  gateway     = { address = "127.0.0.1", http_port = 8080, https_port = 8443, tls = "off" }
}

variable "pull_requests" {
  description = "The numbers of the open pull requests."
  type        = set(string)
  default     = ["101", "102"]
}

resource "plugwire_app" "preview" {
  for_each = var.pull_requests

  name         = "pr-${each.key}"
  source       = "${path.module}/../quickstart/guestbook"
  integrations = { db = "auto" }
  hosts        = { "pr-${each.key}.localhost" = "web:3000" }

  ephemeral    = true # Dropping a number deletes that preview's data.
  side_by_side = true # Fixed names and host ports in the Compose file do not clash.
}

output "urls" {
  value = { for number, app in plugwire_app.preview : number => one(values(app.urls)) }
}
