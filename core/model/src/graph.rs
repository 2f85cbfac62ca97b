//! Who depends on whom.

use std::collections::{BTreeMap, BTreeSet};

use crate::identity::Party;
use crate::record::{App, Key, Login, Phase, Records};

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

    /// The released apps and connections that nothing keeps any more: no unreleased app depends on them, directly
    /// or through others, and no revoke at them is pending. Also apps whose destroy was cut short.
    /// Those without consumers come first.
    pub fn unneeded(&self) -> Vec<Party> {
        let providers_of = |app: &'_ App| app.open_logins().map(|l| l.holding.provider.clone()).collect::<Vec<_>>();
        let roots = self.apps.values().filter(|app| app.phase != Phase::Released);
        let mut reached: Vec<Party> = roots.flat_map(|app| providers_of(app)).collect();
        let mut needed = BTreeSet::new();
        while let Some(party) = reached.pop() {
            if needed.insert(party.clone())
                && let Party::App(address) = &party
            {
                reached.extend(self.apps.get(address).into_iter().flat_map(|app| providers_of(app)));
            }
        }
        let parties = self.apps.keys().cloned().map(Party::App).chain(self.connections.keys().cloned());
        let is_unneeded = |party: &Party| match self.standing(party) {
            Some((_, Phase::Released)) => !needed.contains(party),
            Some((_, Phase::Destroying)) => !self.is_leased(&Key::Party(party.clone())),
            _ => false,
        };
        let mut unneeded: Vec<_> = parties.filter(is_unneeded).collect();
        unneeded.sort_by_cached_key(|party| self.standing(party).map(|(id, _)| self.logins_at(id).count()));
        unneeded
    }

    /// Whether a destroy of the party was cut short, so that a state which has it should keep it.
    pub fn is_half_removed(&self, party: &Party) -> bool {
        match self.standing(party) {
            Some((_, Phase::Released)) => self.unneeded().contains(party),
            standing => matches!(standing, Some((_, Phase::Destroying))),
        }
    }

    /// Whether a run died after this app had left a provider and before that provider was removed.
    pub fn is_sweep_owed(&self, app: &App) -> bool {
        let has_left_a_goner = app.departed.iter().any(|party| !matches!(self.standing(party), Some((_, Phase::Live))));
        has_left_a_goner && !self.unneeded().is_empty()
    }
}
