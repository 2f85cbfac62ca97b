//! SHA-256 digests, as lower-case hexadecimal.

use serde::Serialize;
use sha2::{Digest, Sha256};

pub fn of_bytes(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The digest of a value's JSON. Maps in it must be ordered.
pub fn of(value: &impl Serialize) -> String {
    of_bytes(&serde_json::to_vec(value).expect("the core's values have text keys"))
}

/// The first `length` digits of [`of`], for names.
pub fn short(value: &impl Serialize, length: usize) -> String {
    let mut digest = of(value);
    digest.truncate(length);
    digest
}
