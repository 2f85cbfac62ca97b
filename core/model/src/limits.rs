//! Limits on input. Each lies well above real use; past one, the input is refused at once.

/// One file that Plugwire parses or renders: Compose, environment, plug, socket or template.
pub const TEXT_BYTES: usize = 4 << 20;
/// All the files of one app that Plugwire reads or ships.
pub const FOLDER_BYTES: u64 = 512 << 20;
pub const FOLDER_FILES: usize = 100_000;
/// Nesting of YAML collections, and of `${…}` inside `${…}`.
pub const NESTING: usize = 64;
/// Nodes in one YAML file once its aliases are expanded.
pub const YAML_NODES: usize = 500_000;
/// Text in one YAML file once its aliases are expanded.
pub const YAML_BYTES: usize = 4 * TEXT_BYTES;
/// All that loading one project may read, expand and copy. Each file is bounded by itself, but `include`, `extends`,
/// `${…}` and port ranges multiply them.
pub const LOAD_BYTES: usize = 64 << 20;
/// Length of a chain of `include` or `extends`.
pub const INCLUDE_DEPTH: usize = 16;
/// The work of one template. A unit pays for one instruction or for 64 bytes of data, so this bounds memory too.
pub const TEMPLATE_FUEL: u64 = 1_000_000;
/// The words and signs in one template's tags. The template engine recurses once for each in a chain.
pub const TEMPLATE_TOKENS: usize = 20_000;
/// Containers of one app, replicas included.
pub const CONTAINERS: usize = 1000;
