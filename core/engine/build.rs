fn main() {
    // The catalogue is embedded by a macro, which Cargo does not see through.
    println!("cargo::rerun-if-changed=../catalog");
}
