//! Sharing work among the resources that one process handles at once.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use plugwire_model::diagnostic::Result;
use tokio::time::Instant;

/// A panic in one resource is reported there, and must not take the others with it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One value for each key, made on first use.
pub struct PerKey<K, V>(Mutex<HashMap<K, Arc<V>>>);

impl<K, V> Default for PerKey<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V: Default> PerKey<K, V> {
    pub fn get(&self, key: K) -> Arc<V> {
        lock(&self.0).entry(key).or_default().clone()
    }
}

/// Work whose result serves everyone who asked before it began.
pub struct Batched<T>(tokio::sync::Mutex<Option<(Instant, T)>>);

impl<T> Default for Batched<T> {
    fn default() -> Self {
        Self(tokio::sync::Mutex::default())
    }
}

impl<T: Clone> Batched<T> {
    /// The result of a run that began no earlier than `since`; with `None`, of any run.
    pub async fn run(&self, since: Option<Instant>, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut latest = self.0.lock().await;
        if let Some((_, result)) = latest.as_ref().filter(|(began, _)| since.is_none_or(|since| *began > since)) {
            return Ok(result.clone());
        }
        let began = Instant::now();
        let result = work.await?;
        *latest = Some((began, result.clone()));
        Ok(result)
    }

    pub async fn forget(&self) {
        *self.0.lock().await = None;
    }
}

/// A secret of 256 random bits, from which the core derives ids, tokens and passwords.
pub fn entropy() -> plugwire_model::secret::Secret {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the operating system gives random numbers");
    plugwire_model::secret::Secret::new(hex::encode(bytes))
}

/// Random text that is no secret.
pub fn nonce() -> String {
    entropy().derive(&"nonce", 16)
}
