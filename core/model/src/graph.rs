//! Who depends on whom.

use std::collections::{BTreeMap, BTreeSet};

use crate::identity::Party;
use crate::record::{App, Login, Records};

/// For each node of a graph without cycles, the length of its longest chain of dependencies.
pub fn levels<'a, D>(nodes: impl IntoIterator<Item = (&'a str, D)>) -> BTreeMap<&'a str, usize>
where
    D: IntoIterator<Item = &'a String>,
{
    fn level<'a>(
        node: &'a str,
        needs: &BTreeMap<&'a str, Vec<&'a str>>,
        known: &mut BTreeMap<&'a str, usize>,
    ) -> usize {
        if let Some(level) = known.get(node) {
            return *level;
        }
        known.insert(node, 0);
        let deepest = needs.get(node).into_iter().flatten().map(|need| level(need, needs, known) + 1).max();
        known.insert(node, deepest.unwrap_or(0));
        known[node]
    }
    let needs: BTreeMap<_, Vec<_>> =
        nodes.into_iter().map(|(node, needs)| (node, needs.into_iter().map(String::as_str).collect())).collect();
    let mut known = BTreeMap::new();
    needs.keys().map(|node| (*node, level(node, &needs, &mut known))).collect()
}

impl Records {
    /// Every login that may exist at the provider with this id, with the app that holds it.
    pub fn logins_at<'a>(&'a self, provider_id: &'a str) -> impl Iterator<Item = (&'a App, &'a Login)> {
        let logins = self.apps.values().flat_map(|app| app.open_logins().map(move |login| (&**app, login)));
        logins.filter(move |(_, login)| login.holding.provider_id == provider_id)
    }

    /// The provisioned providers that the app has, or has had, a login or data at.
    pub fn provisioned_for<'a>(&'a self, app: &'a App) -> impl Iterator<Item = &'a App> {
        let parties: BTreeSet<_> =
            app.open_logins().map(|login| &login.holding).chain(&app.holdings).map(|at| &at.provider).collect();
        let providers = parties
            .into_iter()
            .filter_map(|party| if let Party::App(address) = party { self.apps.get(address) } else { None });
        providers.map(|provider| &**provider).filter(|provider| provider.provision.is_some())
    }
}
