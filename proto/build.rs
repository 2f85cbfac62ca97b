const FILES: [&str; 2] = ["tfplugin6.proto", "controller.proto"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    FILES.iter().for_each(|file| println!("cargo::rerun-if-changed={file}"));
    let descriptors = protox::compile(FILES, ["."])?;
    Ok(tonic_prost_build::configure().build_client(false).compile_fds(descriptors)?)
}
