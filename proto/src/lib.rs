//! Messages and tonic bindings of Terraform's plugin protocol 6. There is no logic here.

pub mod tfplugin6 {
    tonic::include_proto!("tfplugin6");
}

pub mod plugin {
    tonic::include_proto!("plugin");
}
