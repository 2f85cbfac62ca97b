//! What a configured provider process knows, for one phase of one run.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock};

use plugwire_engine::{Fleet, Target, lock};
use plugwire_model::diagnostic::Result;

use crate::plugin::value::Value;
use crate::settings;

pub struct Session {
    /// The provider block. In a plan, parts of it may be unknown.
    pub config: Value,
    pub fleet: Fleet,
    default_target: OnceLock<Result<Target>>,
    /// What the resources planned so far declare, each with the mark of the resource.
    declared: Mutex<HashMap<String, String>>,
}

impl Session {
    /// Connects to nothing: a target may not exist until the apply.
    pub fn new(config: Value) -> Result<Self> {
        let fleet = Fleet::new(settings::read(&config)?);
        Ok(Self { config, fleet, default_target: OnceLock::new(), declared: Mutex::default() })
    }

    /// The provider's value for `target`, `mode`, `tenant` or `environment`.
    pub fn default_of(&self, name: &str) -> Result<Value> {
        Ok(match (&self.config[name], name) {
            (Value::Null, "target") => {
                self.default_target.get_or_init(Target::from_environment).clone()?.to_string().into()
            }
            (Value::Null, "mode") => "engine".into(),
            (Value::Null, _) => "default".into(),
            (set, _) => set.clone(),
        })
    }

    pub fn owner(&self) -> Option<String> {
        self.config["owner"].text().map(String::from)
    }

    /// Whether the block's settings, apart from the defaults of resources, are all known.
    pub fn is_known(&self) -> bool {
        self.config
            .entries()
            .all(|(name, value)| ["target", "mode", "tenant", "environment"].contains(&name) || value.is_known())
    }

    /// Notes that the resource with this mark declares `what`. Gives `false` if another already does.
    pub fn declare(&self, what: String, mark: &str) -> bool {
        lock(&self.declared).entry(what).or_insert_with(|| mark.into()) == mark
    }

    /// Whether a resource with this mark was planned before in this process.
    pub fn knows(&self, mark: &str) -> bool {
        lock(&self.declared).values().any(|known| known == mark)
    }
}
