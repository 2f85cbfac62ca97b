# Only for where the official images cannot be pulled.

variable "postgres_image" {
  description = "An image to use in place of the official PostgreSQL image."
  type        = string
  default     = null
}

variable "caddy_image" {
  description = "An image to use in place of the official Caddy image."
  type        = string
  default     = null
}

locals {
  images = {
    for name, image in { postgres = var.postgres_image, caddy = var.caddy_image } : name => image if image != null
  }
}
