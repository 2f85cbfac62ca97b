//! Works out what a change does to providers, consumers, data and certificates, and what consent that takes.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::consent::{Concern, Consent, Level, plan_id};
use super::impact::*;
use super::providers::{provider_plan, volatile};
use crate::inventory::{GATEWAY, Health, Held, Inventory, Node, SocketFacts, Storage};
use crate::record::Phase;
use crate::report::{Fate, Impact, Proposal, Rewire};
use crate::text::things;

/// The capability of a provider that signs an app's users in.
const IDENTITY: &str = "identity";

/// `now` is Unix time. A subject that is not in the inventory is taken to be new.
pub fn impact(inventory: &Inventory, subject: &str, proposal: &Proposal, now: i64) -> Impact {
    let new = Node { phase: Phase::Destroyed, ..Node::default() };
    let node = inventory.nodes.get(subject).unwrap_or(&new);
    let impact =
        Impact { version: super::VERSION, subject: subject.into(), complete: inventory.complete, ..Impact::default() };
    let mut study = Study { inventory, subject, node, impact };
    study.consider(proposal, now);
    let mut impact = study.impact;
    impact.consent = impact.concerns.iter().map(Concern::level).max().unwrap_or_default();
    let is_first = |concern: &Concern| matches!(concern, Concern::EphemeralHolder { .. } | Concern::Overwritten { .. });
    // An id is made at the first create, so for what a new app can need, only its name is the same in plan and apply.
    let identity = if impact.concerns.iter().all(is_first) { subject } else { &node.id };
    let count =
        |concern: &Concern| concern.plug().map_or(node.changes, |plug| node.plugs.get(plug).map_or(0, |it| it.moves));
    let counts: Vec<_> = impact.concerns.iter().map(count).collect();
    impact.plan_id = (impact.consent > Level::Ordinary).then(|| plan_id(identity, &counts, &impact.concerns));
    impact
}

fn leads_to(rewire: Option<&Rewire>, provider: &str, socket: &str) -> bool {
    rewire.is_some_and(|to| to.provider == provider && to.socket == socket)
}

/// An impact in the making.
struct Study<'a> {
    inventory: &'a Inventory,
    subject: &'a str,
    node: &'a Node,
    impact: Impact,
}

impl<'a> Study<'a> {
    fn consider(&mut self, proposal: &Proposal, now: i64) {
        let node = self.node;
        match proposal {
            Proposal::Change { plugs, volumes_left, ephemeral, public } => {
                self.change(plugs, volumes_left, ephemeral.unwrap_or(node.ephemeral), public.unwrap_or(node.public));
            }
            Proposal::Restore { archive, taken_at, data, change } => {
                self.overwrite(archive, *taken_at, data);
                change.iter().for_each(|change| self.consider(change, now));
            }
            Proposal::Move { to, .. } if node.external => self.redirect(to),
            _ => self.departure(proposal, now),
        }
    }

    fn socket(&self, provider: &str, socket: &str) -> Option<&'a SocketFacts> {
        self.inventory.nodes.get(provider)?.sockets.get(socket)
    }

    fn note(&mut self, what: String, owner: &str, location: &str, fate: Fate) {
        self.impact.data.push(Datum { what, owner: owner.into(), location: location.into(), fate });
    }

    fn note_holding(&mut self, owner: &str, held: &Held, fate: Fate) {
        self.note(format!("`{}`, the data of plug `{}`", held.name, held.plug), owner, &held.provider, fate);
    }

    /// What is at a provider that is still the one that it was put in. An ephemeral one may have taken it along.
    fn standing(&self, held: &Held) -> Option<&'a Node> {
        self.inventory.nodes.get(&held.provider).filter(|provider| provider.id == held.provider_id)
    }

    /// The data that others keep in the subject.
    fn entrusted(&self) -> Vec<(&'a str, &'a Held)> {
        let all =
            self.inventory.nodes.iter().flat_map(|(name, node)| node.holdings.iter().map(move |held| (&**name, held)));
        all.filter(|(_, held)| held.provider == self.subject && held.provider_id == self.node.id).collect()
    }

    /// The names of the data that goes with the subject. Others' is named as a whole, since the same apply may add to it.
    fn all_data(&self) -> Vec<String> {
        let holdings = self.node.holdings.iter().map(|held| format!("{} at {}", held.name, held.provider));
        let has_others = self.entrusted().iter().any(|(owner, _)| !self.inventory.nodes[*owner].ephemeral);
        self.node
            .volumes
            .iter()
            .cloned()
            .chain(holdings)
            .chain(has_others.then(|| "its consumers' data".into()))
            .collect()
    }

    /// Adds every app that depends on the subject, each by its shortest path. `direct` is the effect on those wired
    /// to it. Those further off lose their function only if all between them require what they lose.
    fn trace_consumers(&mut self, start: Vec<Hop>, direct: Effect) -> Vec<String> {
        let mut wired = BTreeMap::<&str, Vec<_>>::new();
        for (name, node) in &self.inventory.nodes {
            for (plug, facts) in &node.plugs {
                wired.entry(facts.provider.as_deref().unwrap_or("")).or_default().push((&**name, plug, facts));
            }
        }
        let mut seen = BTreeSet::from([self.subject]);
        let mut found = Vec::new();
        let mut waiting = VecDeque::from([(self.subject, start, direct)]);
        while let Some((provider, onward, effect)) = waiting.pop_front() {
            for (app, plug, facts) in wired.get(provider).into_iter().flatten().filter(|(app, ..)| *app != self.subject)
            {
                let is_new = seen.insert(app);
                if !is_new && provider != self.subject {
                    continue;
                }
                let hop = Hop { app: app.to_string(), plug: plug.to_string(), provider: provider.into() };
                let path: Vec<_> = [hop].into_iter().chain(onward.iter().cloned()).collect();
                let function = self
                    .socket(provider, facts.socket.as_deref().unwrap_or(""))
                    .and_then(|socket| socket.function.clone());
                let passed_on = if effect == Effect::Lost && !facts.required { Effect::Unknown } else { effect };
                let effect = if function.is_none() && effect != Effect::Remains { Effect::Unknown } else { effect };
                if is_new {
                    found.push(app.to_string());
                    waiting.push_back((app, path.clone(), passed_on));
                }
                self.impact.consumers.push(Affected { app: app.to_string(), path, function, effect });
            }
        }
        found
    }

    /// Says what becomes of the providers that the subject leaves. `after` is the subject afterwards.
    fn leave_providers(&mut self, left: Vec<(String, String, Option<String>)>, after: Node) {
        if left.is_empty() {
            return;
        }
        let mut inventory = self.inventory.clone();
        inventory.nodes.insert(self.subject.into(), after);
        let plan = provider_plan(&inventory, &Consent::default());
        for (plug, before, after) in left {
            let planned = plan.action(&before);
            let case = match &after {
                Some(_) => Case::Replaced,
                None if planned.is_some_and(|planned| !planned.consumers.is_empty()) => Case::StillShared,
                None => Case::NoLongerNeeded,
            };
            if before != GATEWAY {
                self.note(format!("the login of plug `{plug}`"), self.subject, &before, Fate::Revoked);
            }
            let plug = (before != GATEWAY).then_some(plug);
            self.impact.providers.push(ProviderChange {
                plug,
                before,
                after,
                case,
                action: planned.map(|planned| planned.action),
            });
        }
    }

    fn departure(&mut self, proposal: &Proposal, now: i64) {
        let (node, subject) = (self.node, self.subject);
        let is_forced = matches!(proposal, Proposal::Remove | Proposal::Purge);
        let effect = match proposal {
            Proposal::Move { .. } => Effect::Changes,
            _ if is_forced => Effect::Lost,
            _ => Effect::Remains,
        };
        let consumers = self.trace_consumers(Vec::new(), effect);
        let is_released = !is_forced && !consumers.is_empty();
        if !node.sockets.is_empty() && node.phase != Phase::Destroyed {
            let case = if consumers.is_empty() { Case::Unused } else { Case::RemovedWhileNeeded };
            let action = Some(if is_released { super::Action::Reuse } else { super::Action::RemoveRuntime });
            self.impact.providers.push(ProviderChange {
                plug: None,
                before: subject.into(),
                after: None,
                case,
                action,
            });
        }
        // Under another name it comes back to the same providers.
        if !is_released && !matches!(proposal, Proposal::Move { leaves_target: false, .. }) {
            let wired =
                node.plugs.iter().filter_map(|(plug, facts)| Some((plug.clone(), facts.provider.clone()?, None)));
            let routed = node.awaits.get(GATEWAY).map(|gateway| (String::new(), gateway.clone(), None));
            self.leave_providers(wired.chain(routed).collect(), Node { phase: Phase::Destroyed, ..Node::default() });
        }

        // Nothing outside is ever deleted with its connection.
        let deletes = (*proposal == Proposal::Purge || node.ephemeral) && !node.external;
        let fate = if deletes { Fate::Deleted } else { Fate::Retained };
        node.volumes.iter().for_each(|volume| self.note(format!("`{volume}`"), subject, "the target", fate));
        for held in &node.holdings {
            let purges = self.socket(&held.provider, &held.socket).is_some_and(|socket| socket.purges);
            // Only a provisioned provider can be brought back to run its hook.
            let can_purge = |at: &Node| purges && (at.phase != Phase::Destroyed || at.provision.is_some());
            let fate =
                self.standing(held).map_or(Fate::Unknown, |at| if can_purge(at) { fate } else { Fate::Retained });
            self.note_holding(subject, held, fate);
        }
        let is_its_own = |(_, sole): &(_, &Node)| sole.provision.as_ref().is_some_and(|it| it.is_for(subject));
        for (name, sole) in self.inventory.nodes.iter().filter(is_its_own).filter(|_| *proposal == Proposal::Purge) {
            sole.volumes.iter().for_each(|volume| self.note(format!("`{volume}`"), name, "the target", fate));
        }
        let mut lost: Vec<_> = node
            .data
            .iter()
            .flatten()
            .filter(|(_, at)| **at != Storage::Volume)
            .map(|(name, _)| name.clone())
            .collect();
        lost.iter().for_each(|name| self.note(name.clone(), subject, "its containers", Fate::Unrecoverable));
        if node.data.is_none() && !node.sockets.is_empty() && !node.external {
            self.note("whatever it keeps outside its volumes".into(), subject, "its containers", Fate::Unknown);
            lost = volatile(node);
        }
        let is_doubtful = !node.external && node.volumes.is_empty();
        for (owner, held) in self.entrusted() {
            self.note_holding(owner, held, if is_doubtful && !deletes { Fate::Unknown } else { fate });
        }
        for hop in
            self.impact.consumers.clone().iter().filter(|it| is_forced && it.path.len() == 1).map(|it| &it.path[0])
        {
            self.note(format!("the login of plug `{}`", hop.plug), &hop.app, subject, Fate::Invalidated);
        }
        self.note_certificates(is_released, now);

        let mut data = self.all_data();
        if matches!(proposal, Proposal::Move { leaves_target: true, .. }) {
            node.borrowed.iter().for_each(|name| self.note(format!("`{name}`"), subject, "the target", Fate::Retained));
            data.extend(node.borrowed.iter().cloned());
        }
        let concerns = [
            (is_forced && (!consumers.is_empty() || !self.inventory.complete))
                .then_some(Concern::RemovedInUse { consumers }),
            (is_forced && !lost.is_empty() && !node.ephemeral).then_some(Concern::VolatileLost { data: lost }),
            match proposal {
                _ if node.ephemeral => None,
                Proposal::Purge if self.impact.deletes() => {
                    let deleted = self.impact.data.iter().filter(|datum| datum.fate == Fate::Deleted);
                    Some(Concern::Deleted { data: deleted.map(|datum| datum.what.replace('`', "")).collect() })
                }
                Proposal::Move { to, .. } if !data.is_empty() => Some(Concern::Moved { to: to.clone(), data }),
                _ => None,
            },
        ];
        self.impact.concerns.extend(concerns.into_iter().flatten());
    }

    /// A certificate stays valid whatever happens here. What can stop is its renewal.
    fn note_certificates(&mut self, keeps_serving: bool, now: i64) {
        for (hostname, facts) in &self.node.certificates {
            let valid_from = facts.chain.iter().map(|(start, _)| *start).max();
            let valid_until = facts.chain.iter().map(|(_, end)| *end).min();
            let fate = valid_until.map_or(Fate::Unknown, |end| if end < now { Fate::Expired } else { Fate::Retained });
            let renewal = match (facts.managed, keeps_serving) {
                (false, _) => Renewal::Manual,
                (true, true) => Renewal::Continues,
                (true, false) => Renewal::Stops,
            };
            self.impact.certificates.push(CertificateImpact {
                hostname: hostname.clone(),
                valid_from,
                valid_until,
                fate,
                renewal,
            });
        }
    }

    /// What its consumers keep in it goes back in time too.
    fn overwrite(&mut self, archive: &str, taken_at: u64, data: &[String]) {
        if data.is_empty() {
            return;
        }
        self.trace_consumers(Vec::new(), Effect::Changes);
        let lost = |name: &String| format!("what {} has that the archive lacks", things(std::slice::from_ref(name)));
        data.iter().for_each(|name| self.note(lost(name), self.subject, "the target", Fate::Deleted));
        for (owner, held) in self.entrusted() {
            self.note(lost(&held.name), owner, &held.provider, Fate::Deleted);
        }
        self.impact.concerns.push(Concern::Overwritten { archive: archive.into(), taken_at, data: data.into() });
    }

    /// A connection leads somewhere else. Whether its consumers' data is there cannot be seen from here.
    fn redirect(&mut self, to: &str) {
        self.trace_consumers(Vec::new(), Effect::Unknown);
        let (before, after) = (self.subject.to_owned(), Some(to.to_owned()));
        self.impact.providers.push(ProviderChange { plug: None, before, after, case: Case::Replaced, action: None });
        for (owner, held) in self.entrusted() {
            self.note_holding(owner, held, Fate::Retained);
        }
        let data = self.all_data();
        self.impact.concerns.extend((!data.is_empty()).then(|| Concern::Moved { to: to.into(), data }));
    }

    fn change(
        &mut self,
        plugs: &BTreeMap<String, Option<Rewire>>,
        volumes_left: &[String],
        ephemeral: bool,
        public: bool,
    ) {
        let node = self.node;
        let is_disposable = ephemeral && (node.ephemeral || self.all_data().is_empty());
        let mut after = Node { phase: Phase::Live, ..node.clone() };
        for (plug, rewire) in plugs {
            after.plugs.entry(plug.clone()).or_default().provider =
                rewire.as_ref().map(|rewire| rewire.provider.clone());
        }
        let (mut left, mut onward) = (Vec::new(), None);
        for (plug, rewire) in plugs {
            let leaves_data = self.follow_data(plug, rewire.as_ref(), &after, is_disposable);
            let wired = node.plugs.get(plug).and_then(|facts| facts.provider.as_ref().zip(facts.socket.as_ref()));
            let Some((provider, socket)) =
                wired.filter(|(provider, socket)| !leads_to(rewire.as_ref(), provider, socket))
            else {
                continue;
            };
            let facts = self.socket(provider, socket);
            let function = facts.and_then(|facts| facts.function.clone());
            let effect = match rewire {
                _ if function.is_none() => Effect::Unknown,
                None => Effect::Lost,
                Some(to) if !self.is_seen_working(&to.provider) => Effect::Unknown,
                Some(_) if leaves_data => Effect::Changes,
                Some(_) => Effect::Remains,
            };
            let path = vec![Hop { app: self.subject.into(), plug: plug.clone(), provider: provider.clone() }];
            if effect != Effect::Remains {
                onward.get_or_insert((path.clone(), if effect == Effect::Changes { effect } else { Effect::Unknown }));
            }
            self.impact.consumers.push(Affected { app: self.subject.into(), path, function, effect });
            let signs_in =
                socket == IDENTITY || facts.is_some_and(|facts| facts.provides.iter().any(|name| name == IDENTITY));
            if signs_in && rewire.is_none() && public {
                self.impact.concerns.push(Concern::LoginProviderLost { plug: plug.clone() });
            }
            left.push((plug.clone(), provider.clone(), rewire.as_ref().map(|to| to.provider.clone())));
        }
        self.leave_providers(left, after);
        if let Some((path, effect)) = onward {
            self.trace_consumers(path, effect);
        }

        for volume in volumes_left {
            self.note(format!("`{volume}`"), self.subject, "the target", Fate::Retained);
            self.impact.concerns.extend((!is_disposable).then(|| Concern::VolumeLeft { volume: volume.clone() }));
        }
        if ephemeral && !is_disposable {
            self.impact.concerns.push(Concern::BecomesEphemeral { data: self.all_data() });
        }
    }

    /// Notes what becomes of the data that the plug last used, and gives whether the plug leaves it.
    fn follow_data(&mut self, plug: &str, rewire: Option<&Rewire>, after: &Node, is_disposable: bool) -> bool {
        let holder = rewire.filter(|to| self.socket(&to.provider, &to.socket).is_some_and(|socket| socket.holds_data));
        let own = after.plugs[plug].home.as_ref();
        // A new plug of the kind that an unwired one had is that plug under another name.
        let unwired =
            after.plugs.values().filter(|facts| facts.provider.is_none()).filter_map(|facts| facts.home.as_ref());
        let home = own.or_else(|| unwired.into_iter().find(|home| holder.is_some_and(|to| to.socket == home.socket)));
        let stays =
            own.is_some_and(|home| leads_to(rewire, &home.provider, &home.socket) && self.standing(home).is_some());
        let left = home.filter(|_| !stays);
        if let Some(home) = own.filter(|_| !stays) {
            let is_doomed = |provider: &Node| provider.ephemeral && provider.phase == Phase::Released;
            let fate = self
                .standing(home)
                .map_or(Fate::Unknown, |at| if is_doomed(at) { Fate::Deleted } else { Fate::Retained });
            self.note_holding(self.subject, home, fate);
        }
        if let Some(Rewire { reference, .. }) = rewire.filter(|_| !is_disposable) {
            if holder.is_some_and(|to| self.inventory.nodes[&to.provider].ephemeral) && (self.node.ephemeral || !stays)
            {
                self.impact.concerns.push(Concern::EphemeralHolder { plug: plug.into(), reference: reference.clone() });
            }
            self.impact.concerns.extend(left.cloned().map(|Held { plug: from, provider, provider_id, .. }| {
                let reference = if from == plug { reference.clone() } else { format!("{plug}={reference}") };
                Concern::DataLeft { plug: from, provider, provider_id, reference }
            }));
        }
        left.is_some()
    }

    /// Whether the provider and all that it depends on were observed to work.
    fn is_seen_working(&self, provider: &str) -> bool {
        let mut closure = BTreeSet::from([provider]);
        self.inventory.reach(self.inventory.nodes.get(provider), &mut closure);
        closure.iter().all(|name| self.inventory.nodes.get(*name).is_some_and(|node| node.health == Health::Working))
    }
}
