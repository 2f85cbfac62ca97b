//! The Terraform and OpenTofu provider. [`plugin`] speaks the protocol; [`resources`] map its values to the core.

mod plugin;
mod resources;
mod session;
mod settings;

fn main() -> std::process::ExitCode {
    plugin::main()
}
