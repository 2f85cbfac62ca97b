//! Deadlines, interruption, and the one way to wait.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use plugwire_model::code::Code;
use plugwire_model::diagnostic::{Diagnostic, Result};
use tokio::time::{Instant, sleep};

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);

/// A request to stop, shared by all its clones.
#[derive(Clone, Debug, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Is told what is being done now.
pub type Progress = Arc<dyn Fn(&str) + Send + Sync>;

/// When an operation must end.
///
/// It is heeded between steps and while waiting, never in the middle of a call that changes something, so the
/// engine is not left doing what nobody knows about.
#[derive(Clone)]
pub struct Control {
    progress: Option<Progress>,
    limit: Duration,
    deadline: Instant,
    stops: Vec<Stop>,
}

impl Control {
    pub fn new(limit: Duration) -> Self {
        Self { limit, deadline: Instant::now() + limit, stops: Vec::new(), progress: None }
    }

    pub fn reporting(self, progress: Progress) -> Self {
        Self { progress: Some(progress), ..self }
    }

    pub(crate) fn report(&self, doing: &impl ToString) {
        self.progress.iter().for_each(|progress| progress(&doing.to_string()));
    }

    /// This control, also ended by `stop`.
    pub fn or(&self, stop: &Stop) -> Self {
        Self { stops: self.stops.iter().chain([stop]).cloned().collect(), ..self.clone() }
    }

    /// A control for undoing what this one cut short.
    pub fn for_undoing(&self) -> Self {
        Self { progress: self.progress.clone(), ..Self::new(self.limit.max(Duration::from_secs(300))) }
    }

    pub fn is_past_deadline(&self) -> bool {
        Instant::now() >= self.deadline
    }

    pub fn check(&self) -> Result<()> {
        let (summary, advice) = if self.stops.iter().any(Stop::is_requested) {
            ("the run was stopped".into(), "Run it again to finish.")
        } else if self.is_past_deadline() {
            let advice = "If it needs longer, raise the resource's `timeouts` or the command's --timeout.";
            (format!("the run did not finish in {} s", self.limit.as_secs()), advice)
        } else {
            return Ok(());
        };
        Err(Diagnostic::error(Code::Interrupted, summary).detail(advice).into())
    }

    /// Runs work that may be abandoned at any point, such as a pull or a wait.
    pub async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let ended = async {
            loop {
                self.check()?;
                sleep(Duration::from_millis(100)).await;
            }
        };
        tokio::select! {
            biased;
            result = work => result,
            error = ended => error,
        }
    }

    pub fn patience(&self, limit: Duration) -> Patience<'_> {
        Patience { control: self, began: Instant::now(), limit }
    }

    /// Patience that only the control itself ends.
    pub fn all_patience(&self) -> Patience<'_> {
        self.patience(Duration::MAX)
    }
}

/// Paces a retry loop: often at first, then less.
pub struct Patience<'a> {
    control: &'a Control,
    began: Instant,
    limit: Duration,
}

impl Patience<'_> {
    pub fn waited(&self) -> Duration {
        self.began.elapsed()
    }

    /// Pauses and gives `true`, or gives `false` once the limit has passed.
    pub async fn again(&self) -> Result<bool> {
        self.control.check()?;
        if self.waited() >= self.limit {
            return Ok(false);
        }
        sleep((self.waited() / 8).clamp(FIRST_PAUSE, LONGEST_PAUSE)).await;
        Ok(true)
    }
}
