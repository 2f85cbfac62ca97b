//! The options that all verbs share, and the way to the target.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use indicatif::ProgressBar;
use plugwire_engine::{Catalogs, Control, Fleet, Host, Options, Profiles, Stop, Target, lock};
use plugwire_model::diagnostic::{Result, invalid};
use plugwire_model::gateway::{Settings, Wishes};
use plugwire_model::report::Interface;
use tokio::signal::unix::{SignalKind, signal};

/// Without a terminal, progress is a line this often.
const REPORT_EVERY: Duration = Duration::from_secs(10);

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "For every verb")]
pub struct Shared {
    /// A unix://, ssh:// or tcp:// address, or a profile [default: what `docker` would use]
    #[arg(long, global = true, env = "PLUGWIRE_TARGET")]
    pub target: Option<String>,
    /// `swarm` for the apps of the Swarm that the target manages
    #[arg(long, global = true, env = "PLUGWIRE_MODE", default_value = "engine", value_parser = ["engine", "swarm"])]
    mode: String,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// How long a change may take [default: 20m; 24h for backup and restore]
    #[arg(long, global = true, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// An image in place of a built-in's, or of caddy or busybox
    #[arg(long = "image", global = true, value_name = "NAME=IMAGE", value_parser = pair)]
    images: Vec<(String, String)>,
    /// A folder of further catalogue entries
    #[arg(long = "catalog", global = true, value_name = "FOLDER")]
    catalogs: Vec<PathBuf>,
    /// What `auto` takes for a capability
    #[arg(long = "default", global = true, value_name = "CAPABILITY=PROVIDER", value_parser = pair)]
    defaults: Vec<(String, String)>,
    /// Where networks' subnets come from [default: 10.213.0.0/16]
    #[arg(long, global = true, value_name = "RANGE", env = "PLUGWIRE_SUBNET_POOL")]
    subnet_pool: Option<String>,
    /// All the gateway's settings, as in the provider block [default: as they are]
    #[arg(long, global = true, value_name = "NAME=VALUE,…", value_parser = pair, value_delimiter = ',')]
    gateway: Vec<(String, String)>,
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    plugwire_model::compose::parse_duration(text).filter(|it| !it.is_zero()).ok_or("write one such as 90s or 1h30m")
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("it has no `=`")
}

/// One verb's run.
pub struct Context {
    pub shared: Shared,
    pub interface: Interface,
    pub spinner: ProgressBar,
    pub stop: Stop,
    fleets: Mutex<Vec<Arc<Fleet>>>,
}

impl Context {
    pub fn for_command(shared: Shared) -> Self {
        Self { spinner: ProgressBar::new_spinner(), interface: Interface::Command, ..Self::for_agent(shared) }
    }

    pub fn for_agent(shared: Shared) -> Self {
        let (stop, fleets) = Default::default();
        Self { shared, interface: Interface::Agent, spinner: ProgressBar::hidden(), stop, fleets }
    }

    pub fn can_ask(&self) -> bool {
        self.interface == Interface::Command && std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
    }

    pub fn options(&self) -> Result<Options> {
        let shared = self.shared.clone();
        let mut options = Options {
            images: shared.images.into_iter().collect(),
            defaults: shared.defaults.into_iter().collect(),
            catalogs: Catalogs::new(shared.catalogs)?,
            ..Options::default()
        };
        options.subnet_pool = shared.subnet_pool.as_deref().map_or(Ok(options.subnet_pool), Options::parse_pool)?;
        let settings = (!shared.gateway.is_empty()).then(|| gateway(shared.gateway)).transpose()?;
        options.gateway = Wishes { settings, image: options.images.get("caddy").cloned(), former: None };
        options.consent.interface = self.interface;
        options.check().finish().map(|_| options)
    }

    /// It is closed with this context.
    pub fn fleet(&self, mut options: Options) -> Result<Arc<Fleet>> {
        options.add_environment()?;
        let fleet = Arc::new(Fleet::new(options));
        lock(&self.fleets).push(fleet.clone());
        Ok(fleet)
    }

    pub async fn host(&self) -> Result<Arc<Host>> {
        self.host_with(self.options()?).await
    }

    pub async fn host_with(&self, options: Options) -> Result<Arc<Host>> {
        let fleet = self.fleet(options)?;
        fleet.host(&self.target(&fleet).await?.in_mode(self.shared.mode.parse()?)).await
    }

    /// A profile's is given once its engine has answered.
    pub async fn target(&self, fleet: &Fleet) -> Result<Target> {
        match self.shared.target.as_deref().map(|text| (text, text.parse())) {
            None => Target::from_environment(),
            Some((_, Ok(name))) => Profiles::load()?.get(&name)?.verified(&name, fleet).await,
            Some((address, Err(_))) => address.parse(),
        }
    }

    pub fn control(&self) -> Control {
        self.control_for(Duration::from_secs(20 * 60))
    }

    /// From here on, a first Ctrl-C stops the work cleanly and a second ends the process.
    pub fn control_for(&self, usual: Duration) -> Control {
        let spinner = self.spinner.clone();
        if self.interface == Interface::Command {
            tokio::spawn(stop_on_signal(self.stop.clone()));
            tokio::spawn(report_in_lines(spinner.clone()));
            self.spin();
        }
        let report = move |doing: &str| spinner.set_message(doing.to_owned());
        Control::new(self.shared.timeout.unwrap_or(usual)).or(&self.stop).reporting(Arc::new(report))
    }

    pub fn spin(&self) {
        self.spinner.reset();
        self.spinner.enable_steady_tick(Duration::from_millis(100));
    }

    pub async fn close(&self) {
        self.spinner.finish_and_clear();
        let fleets = std::mem::take(&mut *lock(&self.fleets));
        for fleet in fleets {
            fleet.close().await;
        }
    }
}

/// By the clock, since one step such as a pull can take minutes.
async fn report_in_lines(spinner: ProgressBar) {
    while spinner.is_hidden() {
        tokio::time::sleep(REPORT_EVERY).await;
        if !spinner.is_finished() && !spinner.message().is_empty() {
            writeln!(std::io::stderr(), "{}", spinner.message()).ok();
        }
    }
}

async fn stop_on_signal(stop: Stop) -> std::io::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let mut hangup = signal(SignalKind::hangup())?;
    tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {}, _ = hangup.recv() => {} }
    stop.request();
    interrupt.recv().await;
    std::process::exit(130)
}

fn gateway(pairs: Vec<(String, String)>) -> Result<Settings> {
    let value =
        |(name, text): (String, String)| (name, text.parse::<u64>().map_or(text.into(), serde_json::Value::from));
    let settings: Settings = serde_json::from_value(pairs.into_iter().map(value).collect())
        .map_err(|error| invalid(&["--gateway"], &error.to_string()))?;
    settings.check().map(|()| settings).map_err(|(_, form)| invalid(&["--gateway"], form))
}
