//! A rendered revision as a proposal, so that its impact can be worked out.

use std::collections::{BTreeMap, BTreeSet};

use crate::plan::holds_data;
use crate::record::{App, Revision, Spec};
use crate::render::files_volume;
use crate::report::{Proposal, Rewire};

pub fn of(app: &App, goal: &Revision) -> Proposal {
    let references = goal.spec.all_rows().integrations;
    let mut plugs: BTreeMap<_, _> =
        app.serving().iter().flat_map(|old| old.edges.keys()).map(|plug| (plug.clone(), None)).collect();
    for (plug, edge) in &goal.edges {
        let rewire = Rewire {
            reference: references[plug].to_string(),
            provider: edge.provider.to_string(),
            socket: edge.socket.clone(),
        };
        plugs.insert(plug.clone(), Some(rewire));
    }
    let (ephemeral, public) = (Some(goal.spec.settings.ephemeral), Some(goal.shape.is_public()));
    Proposal::Change { plugs, volumes_left: volumes_left(app, goal), ephemeral, public }
}

/// The unwiring of the plugs that `spec` no longer has, which can be told without the app's files.
pub fn withdrawal(app: &App, spec: &Spec) -> Proposal {
    let (rows, wired) = (spec.all_rows().integrations, app.serving().into_iter().flat_map(|old| old.edges.keys()));
    Proposal::unwiring(wired.filter(|plug| !rows.contains_key(*plug)).cloned())
}

/// What a service had its data in and has no more: something else is at the same path, or a volume goes as a new one comes.
fn volumes_left(app: &App, goal: &Revision) -> Vec<String> {
    let mounts = || {
        goal.shape.services.iter().flat_map(|(name, service)| service.writable.iter().map(move |mount| (name, mount)))
    };
    let displaced = mounts().filter_map(|(name, (target, source))| {
        app.mounted.get(&format!("{name}:{target}")).filter(|old| *old != source)
    });
    let mut left: BTreeSet<_> = displaced.filter(|old| app.volumes.contains(*old) || is_data_path(old)).collect();

    let is_new = |name: &String| !app.volumes.contains(name) && *name != files_volume(app);
    if goal.shape.volumes.keys().any(is_new) {
        let old = app
            .serving()
            .into_iter()
            .flat_map(|old| old.shape.services.values())
            .flat_map(|service| service.writable.values());
        left.extend(old.filter(|old| app.volumes.contains(*old) && !goal.shape.volumes.contains_key(*old)));
    }
    left.into_iter().cloned().collect()
}

/// A writable `./nginx.conf` is a setting whose `:ro` was forgotten. Any other name may be data, as `/srv/example.com` is.
pub(crate) fn is_data_path(source: &str) -> bool {
    const SETTINGS: [&str; 14] =
        ["cfg", "cnf", "conf", "crt", "env", "ini", "json", "pem", "properties", "sh", "toml", "xml", "yaml", "yml"];
    let is_setting = source.rsplit_once('.').is_some_and(|(_, end)| SETTINGS.contains(&&*end.to_ascii_lowercase()));
    source.contains('/') && holds_data(source) && !is_setting
}
