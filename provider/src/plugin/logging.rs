//! `tracing` events as the JSON lines that the CLI shows under `TF_LOG`.

use std::fmt::Debug;
use std::io::Write;

use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

pub fn start() {
    let setting =
        ["TF_LOG_PROVIDER", "TF_LOG"].iter().find_map(|name| std::env::var(name).ok().filter(|text| !text.is_empty()));
    if let Some(setting) = setting.filter(|setting| !setting.eq_ignore_ascii_case("off")) {
        tracing::subscriber::set_global_default(Log(setting.parse().unwrap_or(Level::TRACE))).expect("it is set once");
    }
}

struct Log(Level);

impl Subscriber for Log {
    /// Libraries log request bodies, which hold secrets, so only Plugwire's own events pass.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.is_event() && *metadata.level() <= self.0 && metadata.target().contains("plugwire")
    }

    fn event(&self, event: &Event) {
        let mut message = Message(String::new());
        event.record(&mut message);
        let line =
            serde_json::json!({"@level": event.metadata().level().as_str().to_lowercase(), "@message": message.0});
        // With the CLI gone there is nobody to tell.
        std::io::stderr().write_all(format!("{line}\n").as_bytes()).ok();
    }

    fn new_span(&self, _: &Attributes) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

struct Message(String);

impl Visit for Message {
    fn record_debug(&mut self, _: &Field, value: &dyn Debug) {
        self.0 += &format!("{value:?}");
    }
}
