//! Lends the user's terminal to a command in a container.

use std::io::{IsTerminal, stdin, stdout};

use futures_util::{StreamExt, stream};
use plugwire_engine::WindowSizes;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};
use tokio::signal::unix::{SignalKind, signal};

/// While this lives, keys go to the command as they are typed.
pub struct Raw(Termios);

impl Raw {
    /// `None` unless both input and output are a terminal, so that pipes carry exact bytes.
    pub fn enter() -> Option<(Self, WindowSizes)> {
        let before = tcgetattr(stdin()).ok().filter(|_| stdout().is_terminal())?;
        let changes = stream::unfold(signal(SignalKind::window_change()).ok()?, |mut signals| async move {
            signals.recv().await.map(|()| ((), signals))
        });
        let size = |()| tcgetwinsize(stdout()).map_or((80, 24), |size| (size.ws_col, size.ws_row));
        let mut raw = before.clone();
        raw.make_raw();
        tcsetattr(stdin(), OptionalActions::Now, &raw).ok()?;
        Some((Self(before), stream::iter([()]).chain(changes).map(size).boxed()))
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        tcsetattr(stdin(), OptionalActions::Now, &self.0).ok();
    }
}
