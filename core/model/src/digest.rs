//! SHA-256 digests, as lower-case hexadecimal.

use std::io::{self, BufRead};

use serde::Serialize;
use sha2::{Digest, Sha256};

pub fn of_bytes(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// [`of_bytes`] for content that need not fit in memory.
pub fn of_reader(mut reader: impl BufRead) -> io::Result<String> {
    let mut hasher = Sha256::new();
    while let chunk @ [_, ..] = reader.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
    Ok(hex::encode(hasher.finalize()))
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
